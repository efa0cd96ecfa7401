"""The regular grid of steps behind a panel's time stamps."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ctplan.panel._panel import Panel

_TOLERANCE = 1e-3  # of a step
_DAY = 86_400.0
_MAX_EMPTY_STEPS = 10_000  # in one gap
_MAX_STEPS_PER_ROW = 100


def read_times(name: Hashable, column: pd.Series) -> pd.Series:
    """Return a time column as numbers, time stamps, durations or periods."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = column.infer_objects()
    if column.dtype.kind in "iufmM" or isinstance(column.dtype, pd.PeriodDtype):
        if column.dtype.kind == "f" and np.isinf(column.astype(float)).any():
            raise ValueError(f"The time column {name!r} has an infinite value. Fix it.")
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    dates = pd.to_datetime(column.astype("string"), format="ISO8601", errors="coerce")
    times = numbers if numbers.count() >= dates.count() else dates
    if (unread := times.isna() & column.notna()).any():
        raise ValueError(
            f"The time column {name!r} has {column[unread].iloc[0]!r}, which is "
            "neither a number nor an ISO 8601 date. Convert it first, stating the "
            "order of day and month: pandas.to_datetime(..., format=...)."
        )
    return times


@dataclass(frozen=True)
class TimeGrid:
    """The spacing of a panel's rows.

    Attributes
    ----------
    step : float
        The length of one step, in `unit`.
    unit : {"number", "period", "second", "day", "month", "month end"}
        Days and months follow the calendar, across clock changes too.
    """

    step: float
    unit: str

    @classmethod
    def infer(cls, panel: Panel, step: Any = None) -> TimeGrid:
        """Take the commonest gap between a subject's rows, unless `step` is given."""
        times = pd.Index(panel.table[panel.roles.time])
        is_dated = times.dtype.kind in "mM"
        if step is not None:
            if isinstance(step, Real) == is_dated:
                raise ValueError(
                    f"step={step!r} does not suit times of type {times.dtype}. Use a "
                    "duration such as '6h' for dates, and a number otherwise."
                )
            if not is_dated:
                return cls(float(step), _unit(panel, times))
            seconds = pd.Timedelta(step).total_seconds()
            in_days = seconds % _DAY == 0 and times.dtype.kind == "M"
            return cls(seconds / _DAY, "day") if in_days else cls(seconds, "second")
        unit = _unit(panel, times)
        gaps = _gaps(panel, _ticks(times, unit))
        gaps = gaps[gaps > 0]
        if not len(gaps):
            raise ValueError(
                "Every subject has a single row, so there is no change over time to "
                "learn from. Check `subject` and `time`."
            )
        # Compare gaps by their logarithms, to forgive rounding at any magnitude.
        sizes = pd.Series(np.round(np.log(gaps) / _TOLERANCE))
        commonest = gaps[(sizes == sizes.mode()[0]).to_numpy()]
        return cls(float(f"{np.median(commonest):.12g}"), unit)

    def positions(self, panel: Panel) -> np.ndarray:
        """Count the steps from each subject's first row to each of its rows."""
        steps = _gaps(panel, self.ticks(panel.table[panel.roles.time]))
        whole = np.round(steps)
        is_later = np.ones(len(steps), dtype=bool)
        is_later[panel.first_rows] = False
        uneven = is_later & ((np.abs(steps - whole) > _TOLERANCE * whole) | (whole < 1))
        uneven |= np.abs(steps - whole) > 0.1
        if uneven.any():
            row = int(uneven.argmax())
            raise ValueError(
                f"Times must lie on a grid with a step of {self}, but the row for "
                f"{panel.locate(row)} comes {steps[row]:.4g} steps after the one "
                "before. Round the times to a common step, or name a finer one with "
                "PanelTransformer(step=...)."
            )
        too_sparse = whole.sum() > _MAX_STEPS_PER_ROW * len(whole) + _MAX_EMPTY_STEPS
        if too_sparse or whole.max() > _MAX_EMPTY_STEPS:
            raise ValueError(
                f"The row for {panel.locate(int(whole.argmax()))} comes "
                f"{whole.max():,.0f} steps of {self} after the one before. The limits "
                f"are {_MAX_EMPTY_STEPS:,} steps in one gap and {_MAX_STEPS_PER_ROW} "
                "steps a row on average. Correct the time, or use a coarser step."
            )
        total = np.cumsum(whole.astype(np.int64))
        return total - np.repeat(total[panel.first_rows], panel.n_rows)

    def ticks(self, times: pd.Series) -> np.ndarray:
        """Express times in steps from an arbitrary zero."""
        is_dated = self.unit not in ("number", "period")
        if (times.dtype.kind in "mM") != is_dated:
            raise ValueError(
                f"The time column {times.name!r} has type {times.dtype}, which does "
                f"not fit the step of {self}. Keep times as they were in training."
            )
        return _ticks(pd.Index(times), self.unit) / self.step

    def shift(self, times: pd.Series, steps: np.ndarray) -> pd.Index:
        """Move each time on by its number of steps, keeping its type."""
        start, amounts = pd.Index(times), steps * self.step
        if self.unit == "period":
            return start + amounts.astype(np.int64)
        if self.unit == "number":
            if start.dtype.kind in "iu" and self.step.is_integer():
                return pd.Index(start.to_numpy(np.int64) + amounts.astype(np.int64))
            digits = 9 - int(np.floor(np.log10(self.step)))
            return pd.Index(np.round(start.to_numpy(float) + amounts, digits))
        if self.unit == "second":
            start = _as_dated(start)
            moved = start + pd.to_timedelta(amounts, unit="s").round("us")
            return moved.as_unit(start.unit)
        start = pd.DatetimeIndex(start)
        moved = pd.Series(start.tz_localize(None))
        for amount in np.unique(amounts[amounts > 0]):
            moved[amounts == amount] += self._calendar_offset(amount)
        return pd.DatetimeIndex(moved).tz_localize(
            start.tz, ambiguous=np.ones(len(moved), bool), nonexistent="shift_forward"
        )

    def _calendar_offset(self, amount: float) -> Any:
        if self.unit == "day":
            return pd.Timedelta(days=int(amount))
        if self.unit == "month":
            return pd.DateOffset(months=int(amount))
        return pd.offsets.MonthEnd(int(amount))

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:g}"
        return f"{self.step:g} {self.unit}{'' if self.step == 1 else 's'}"


def _as_dated(times: pd.Index) -> pd.Index:
    """Undo Arrow types, which lack part of the date arithmetic."""
    return (pd.TimedeltaIndex if times.dtype.kind == "m" else pd.DatetimeIndex)(times)


def _gaps(panel: Panel, ticks: np.ndarray) -> np.ndarray:
    gaps = np.diff(ticks, prepend=ticks[0])
    gaps[panel.first_rows] = 0
    return gaps


def _unit(panel: Panel, times: pd.Index) -> str:
    if isinstance(times.dtype, pd.PeriodDtype):
        return "period"
    if times.dtype.kind != "M":
        return "second" if times.dtype.kind == "m" else "number"
    days = _gaps(panel, _ticks(times, "day"))
    if not np.allclose(days, days.round(), rtol=0, atol=1e-6):
        return "second"
    dates = pd.DatetimeIndex(times)
    if dates.is_month_end.all():
        return "month end"
    return "day" if _gaps(panel, dates.day.to_numpy()).any() else "month"


def _ticks(times: pd.Index, unit: str) -> np.ndarray:
    if unit == "number":
        return times.to_numpy(dtype=float)
    if unit == "period":
        return times.asi8.astype(float)
    times = _as_dated(times)
    if unit == "second":
        return times.as_unit("us").asi8 / 1e6
    if unit == "day":
        return times.tz_localize(None).as_unit("us").asi8 / 1e6 / _DAY
    # The fraction keeps a date that is off the monthly grid from passing as on it.
    day = times.day - (times.days_in_month if unit == "month end" else 1)
    return (times.year * 12 + times.month + day / 31).to_numpy(dtype=float)
