"""The regular grid of steps behind a panel's time stamps."""

from __future__ import annotations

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
_ROUND_DURATIONS = (
    "1s",
    "10s",
    "1min",
    "5min",
    "15min",
    "1h",
    "2h",
    "4h",
    "6h",
    "12h",
    "1D",
    "2D",
    "7D",
    "14D",
    "30D",
    "91D",
    "365D",
)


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
        step = panel.roles.step if step is None else step
        if step is not None:
            if isinstance(step, Real) == is_dated:
                raise ValueError(
                    f"step={step!r} does not suit times of type {times.dtype}. Use a "
                    "duration such as '6h' for dates, and a number otherwise."
                )
            seconds = pd.Timedelta(step).total_seconds() if is_dated else float(step)
            if not 0 < seconds < np.inf:
                raise ValueError(f"step must be positive, got {step!r}.")
            if not is_dated:
                return cls(seconds, _unit(panel, times))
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
                f"The times are irregular: the row for {panel.locate(row)} comes "
                f"{steps[row]:.4g} steps of {self} after the one before. Put them on a "
                f"grid, as with Panel(..., step={self._suggestion(steps[is_later])!r})."
            )
        check_gaps(panel, whole, self)
        total = np.cumsum(whole.astype(np.int64))
        return total - np.repeat(total[panel.first_rows], panel.n_rows)

    def rows(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """Lay subjects end to end; return each row's step and each subject's length."""
        positions = self.positions(panel)
        lengths = positions[panel.last_rows] + 1
        return positions + np.repeat(
            np.cumsum(lengths) - lengths, panel.n_rows
        ), lengths

    def zero(self, times: pd.Series) -> pd.Series:
        """Return a time that is on the grid: 0, or midnight on a Monday."""
        first = times.iloc[:1]
        if times.dtype.kind != "M":
            return first if self.unit == "period" else first - first
        dates = pd.DatetimeIndex(first)
        return pd.Series(
            pd.DatetimeIndex(["2001-01-01"], tz=dates.tz).as_unit(dates.unit)
        )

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
            return moved.as_unit(start.unit) if self.step.is_integer() else moved
        start = pd.DatetimeIndex(start)
        moved = pd.Series(start.tz_localize(None))
        if self.unit == "day":
            moved += amounts.astype("timedelta64[D]")
        else:
            for amount in np.unique(amounts[amounts > 0]):
                moved[amounts == amount] += self._calendar_offset(amount)
        return pd.DatetimeIndex(moved).tz_localize(
            start.tz, ambiguous=np.ones(len(moved), bool), nonexistent="shift_forward"
        )

    def _suggestion(self, steps: np.ndarray) -> float | str:
        """Round the median gap to a step that a person would choose."""
        gap = np.median(steps) * self.step
        if self.unit in ("number", "period"):
            rounded = float(f"{gap:.1g}")
            return int(rounded) if rounded.is_integer() else rounded
        seconds = gap * {"second": 1, "day": _DAY}.get(self.unit, 30 * _DAY)
        sizes = pd.to_timedelta(_ROUND_DURATIONS).total_seconds()
        return _ROUND_DURATIONS[np.abs(np.log(sizes / seconds)).argmin()]

    def _calendar_offset(self, amount: float) -> Any:
        if self.unit == "month":
            return pd.DateOffset(months=int(amount))
        return pd.offsets.MonthEnd(int(amount))

    def __str__(self) -> str:
        if self.unit == "number":
            return f"{self.step:g}"
        return f"{self.step:g} {self.unit}{'' if self.step == 1 else 's'}"


def check_gaps(panel: Panel, gaps: np.ndarray, grid: TimeGrid) -> None:
    """Refuse a grid that would be mostly empty, before it is built."""
    gaps = gaps.copy()
    gaps[panel.first_rows] = 0
    too_sparse = gaps.sum() > _MAX_STEPS_PER_ROW * len(gaps) + _MAX_EMPTY_STEPS
    if too_sparse or gaps.max() > _MAX_EMPTY_STEPS:
        raise ValueError(
            f"The row for {panel.locate(int(gaps.argmax()))} comes {gaps.max():,.0f} "
            f"steps of {grid} after the one before. The limits are "
            f"{_MAX_EMPTY_STEPS:,} steps in one gap and {_MAX_STEPS_PER_ROW} steps a "
            "row on average. Correct the time, or use a coarser step."
        )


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
