"""Putting records with irregular times on a grid."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctplan.panel._cells import factorize, holds_labels, read_numbers
from ctplan.panel._sequences import ranges
from ctplan.panel._tidying import conflict
from ctplan.panel._time import TimeGrid, check_gaps

if TYPE_CHECKING:
    from ctplan.panel._panel import Panel

_ROUNDING = 1e-6  # of a step
# Rows look like regular visits if there are this many, each this near its own step.
_MIN_VISITS, _VISIT_REACH = 10, 0.45


class Regridder:
    """Assigns the rows of a sorted panel to steps, and combines them column by column.

    Positions count steps along the new table, so all subjects share one axis.
    """

    def __init__(self, panel: Panel) -> None:
        self.panel, roles = panel, panel.roles
        self.grid, self.owners = TimeGrid.infer(panel), panel.row_subjects
        times = panel.table[roles.time]
        self.zero = self.grid.zero(times)
        steps = self.grid.ticks(times) - self.grid.ticks(self.zero)
        self.tolerance = self._choose_tolerance(steps)
        nearest = np.round(steps)
        reach = max(self.tolerance or 0, _ROUNDING)
        moved = np.where(np.abs(steps - nearest) <= reach, nearest, steps)

        check_gaps(panel, np.diff(nearest, prepend=0), self.grid)
        first = (np.floor if roles.lag else np.ceil)(moved[panel.first_rows])
        readings = np.ceil(moved) + self._follows_a_dose(steps, moved)
        self.n_rows = (readings[panel.last_rows] - first + 1).astype(np.int64)
        self.starts = np.cumsum(self.n_rows) - self.n_rows
        self.steps = ranges(first.astype(np.int64), self.n_rows)
        shift = (self.starts - first)[self.owners]
        self.positions, self.exact = moved + shift, steps + shift
        self.reading_rows = (readings + shift).astype(np.int64)

    def build(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the new table, and how many steps old each of its readings is."""
        panel, roles = self.panel, self.panel.roles
        constant = list(dict.fromkeys(roles.subject + roles.static))
        table = panel.table[constant].take(panel.first_rows.repeat(self.n_rows))
        table = table.reset_index(drop=True)
        table[roles.time] = self.grid.shift(self.zero.repeat(len(table)), self.steps)
        ages = pd.DataFrame(0, table.index, list(roles.measured), dtype=np.float32)
        for name in roles.treatments + roles.measured:
            column, is_treatment = panel.table[name], name in roles.treatments
            if is_treatment and holds_labels(column) and name not in roles.rates:
                table[name] = self._labels(name)
                continue
            values = read_numbers(name, column, panel.locate)
            rows = self._distinct(name, values)
            if name in roles.rates:
                table[name] = self._average(name, rows, values[rows])
            elif is_treatment or name in roles.amounts:
                table[name] = self._total(name, rows, values[rows])
            else:
                latest = self._latest(self.reading_rows[rows], rows)
                table[name] = np.append(values, np.nan)[latest]
                late = np.arange(len(table)) - self.positions[latest]
                ages[name] = (late * (latest >= 0)).astype(np.float32)
        return table[roles.columns], ages

    def _choose_tolerance(self, steps: np.ndarray) -> float | None:
        """None if every row is on the grid, so that the choice does not matter."""
        nearest, given = np.round(steps), self.panel.roles.tolerance
        furthest = np.abs(steps - nearest).max()
        if given is not None:
            return given
        if furthest <= _ROUNDING:
            return None
        shared = (
            (np.diff(nearest) == 0) & (np.diff(steps) > 0) & (np.diff(self.owners) == 0)
        )
        visits = len(steps) >= _MIN_VISITS and furthest <= _VISIT_REACH
        return 0.5 if visits and not shared.any() else 0.0

    def _follows_a_dose(self, steps: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """Find rows that would share a step with a treatment given before them."""
        roles = self.panel.roles
        if not (self.tolerance and roles.lag):
            return np.zeros(len(steps), dtype=bool)
        treated = self.panel.table[list(roles.treatments)].notna().any(axis=1)
        earliest = (
            pd.Series(steps)
            .where(treated)
            .groupby([self.owners, moved])
            .transform("min")
        )
        return (earliest < steps).to_numpy()

    def _distinct(self, name: Hashable, values: np.ndarray) -> np.ndarray:
        """Return the rows that hold a value, less exact repeats."""
        rows = np.flatnonzero(~np.isnan(values))
        repeats = np.flatnonzero(np.diff(self.exact[rows]) == 0) + 1
        repeats = repeats[self.owners[rows[repeats]] == self.owners[rows[repeats - 1]]]
        if (differs := values[rows[repeats]] != values[rows[repeats - 1]]).any():
            raise conflict(
                self.panel,
                name,
                rows[repeats[differs][0] - 1],
                rows[repeats[differs][0]],
            )
        return np.delete(rows, repeats)

    def _rows_of(self, name: Hashable, rows: np.ndarray) -> np.ndarray:
        if self._looks_ahead(name):
            return np.floor(self.positions[rows]).astype(np.int64)
        return self.reading_rows[rows]

    def _looks_ahead(self, name: Hashable) -> bool:
        """Whether a cell covers the step after its row, and not the one before."""
        return bool(self.panel.roles.lag) and name in self.panel.roles.treatments

    def _latest(self, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        latest = np.full(len(self.steps), -1)
        np.maximum.at(latest, targets, rows)
        return latest

    def _total(
        self, name: Hashable, rows: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        targets, size = self._rows_of(name, rows), len(self.steps)
        totals = np.bincount(targets, values, size).astype(float)
        absent = np.bincount(targets, minlength=size) == 0
        if pd.api.types.is_bool_dtype(self.panel.table[name]):
            totals = totals.clip(max=1)
        return np.where(absent, self._absent_value(name, absent), totals)

    def _labels(self, name: Hashable) -> pd.Series:
        """Keep each step's last option, though a yes outweighs a no."""
        codes, keys = factorize(self.panel.table[name])
        rows = self._distinct(name, np.where(codes < 0, np.nan, codes))
        is_flag = set(keys) <= {0.0, 1.0}
        rows = rows[np.argsort(codes[rows], kind="stable")] if is_flag else rows
        chosen = self._latest(self._rows_of(name, rows), np.arange(len(rows)))
        sources = np.append(rows, -1)[chosen]
        labels = pd.Series(self.panel.table[name].array.take(sources, allow_fill=True))
        if self._absent_value(name, sources < 0) != 0:
            return labels
        none = "no" if is_flag else "none"
        return labels.astype(object).where(sources >= 0, none).astype("category")

    def _average(
        self, name: Hashable, rows: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Average a rate that holds from each record until the next."""
        size, roles = len(self.steps), self.panel.roles
        # With the other timing a record gives the rate up to it, so time runs back.
        sign = 1 if roles.lag else -1
        late = float(roles.lag and not self._looks_ahead(name))
        marks = np.r_[self.positions[rows], np.arange(size)] * sign
        owners = np.r_[
            self.owners[rows], np.arange(len(self.n_rows)).repeat(self.n_rows)
        ]
        order = np.lexsort((marks, owners * sign))
        marks, owners = marks[order], owners[order]
        rates = (
            pd.Series(np.r_[values, np.full(size, np.nan)][order])
            .groupby(owners)
            .ffill()
        )
        targets = (np.floor(marks) * sign).astype(np.int64)
        spans = np.minimum(np.append(marks[1:], np.inf), np.floor(marks) + 1) - marks
        counted = (spans > 0) & (targets >= self.starts[owners])
        targets, spans, held = (
            targets[counted],
            spans[counted],
            rates.to_numpy()[counted],
        )
        unknown = np.bincount(targets, np.isnan(held), size) > 0
        held = np.where(np.isnan(held), self._absent_value(name, unknown), held)
        # Measured from one of the step's own rates, so that a steady rate stays exact.
        base = np.full(size, np.nan)
        base[targets] = held
        means = base + np.bincount(targets, (held - base[targets]) * spans, size)
        if late:
            means = np.roll(means, 1)
            means[self.starts] = np.nan
        return means

    def _absent_value(self, name: Hashable, absent: np.ndarray) -> float:
        roles = self.panel.roles
        if name not in roles.treatments:
            return np.nan
        choice = (
            roles.absent.get(name) if isinstance(roles.absent, dict) else roles.absent
        )
        absent = absent.copy()
        absent[self.starts + self.n_rows - 1] &= not roles.lag  # The origin is open.
        if choice is None and absent.any():
            owner = np.searchsorted(self.starts, absent.argmax(), side="right") - 1
            raise ValueError(
                f"Some steps have no record of {name!r}, first for subject "
                f"{self.panel.subjects[[owner]].tolist()[0]!r}. Say what that means: "
                "absent='none' if none was given, or absent='unknown'."
            )
        return 0.0 if choice == "none" else np.nan
