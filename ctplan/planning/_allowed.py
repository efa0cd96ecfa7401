"""The sequences of one treatment that its constraints allow.

Limits, levels and a largest change leave a set with a lowest and a highest member.
So a budget can be met exactly if the lowest meets it, and a sequence can be built
step by step without ever going back.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ctplan.panel import Dose, Options

# Shares of a treatment's range: what rounding may add, and the margin left for it.
_ROUNDING, _MARGIN = 1e-12, 1e-11


@dataclass
class Allowed:
    """Limits in the user's units; options that are not numbers count from 0."""

    treatment: Dose | Options
    low: np.ndarray
    high: np.ndarray
    """Of shape (subjects, horizon)."""
    levels: np.ndarray | None
    last: np.ndarray
    """The last value given, or NaN."""
    max_change: np.ndarray
    budget: np.ndarray

    @classmethod
    def unlimited(
        cls, treatment: Dose | Options, last: np.ndarray, horizon: int
    ) -> Self:
        levels = np.sort(treatment.values) if isinstance(treatment, Options) else None
        high, unbounded = (
            np.full((len(last), horizon), np.inf),
            np.full(len(last), np.inf),
        )
        return cls(treatment, -high, high, levels, last, unbounded, unbounded)

    def __getitem__(self, subjects: np.ndarray) -> Self:
        return type(self)(
            self.treatment,
            self.low[subjects],
            self.high[subjects],
            self.levels,
            self.last[subjects],
            self.max_change[subjects],
            self.budget[subjects],
        )

    @property
    def span(self) -> float:
        return self.treatment.high - self.treatment.low

    @property
    def is_chained(self) -> bool:
        """Whether one step's value limits another's."""
        return bool(np.isfinite([self.max_change, self.budget]).any())

    def tighten(self) -> np.ndarray:
        """Narrow the limits to the lowest and highest sequences; say who has any."""
        # A value that is already decided may lie outside what training saw.
        free = self.low != self.high
        low = np.where(free, self.low.clip(min=self.treatment.low), self.low)
        high = np.where(free, self.high.clip(max=self.treatment.high), self.high)
        self.low = self._lowest(low, self.last, self.levels)
        mirrored = None if self.levels is None else -self.levels[::-1]
        self.high = 0.0 - self._lowest(-high, -self.last, mirrored)
        rounding = _ROUNDING * self.span
        ordered = (self.low <= self.high + rounding).all(axis=1)
        return ordered & (self.low.sum(axis=1) <= self.budget + rounding)

    def repair(self, values: np.ndarray) -> np.ndarray:
        """Move sequences of shape (subjects, candidates, horizon) into the set."""
        if self.levels is not None:
            return self._repair_levels(values, self.levels)
        low, high = self.low[:, None], self.high[:, None]
        values = values.clip(low, high)
        if not self.is_chained:
            return values
        size = (self.max_change[:, None] - _MARGIN * self.span).clip(min=0)
        previous = self.last[:, None]
        for step in range(values.shape[2]):
            near = np.fmin(np.fmax(values[..., step], previous - size), previous + size)
            values[..., step] = previous = near.clip(low[..., step], high[..., step])
        spare = self.budget[:, None] - _MARGIN * self.span - low.sum(axis=2)
        used = (values - low).sum(axis=2)
        over = used > spare.clip(min=0)
        share = np.divide(spare.clip(min=0), used, np.ones_like(used), where=over)
        return np.where(
            over[..., None], low + share[..., None] * (values - low), values
        )

    def _repair_levels(self, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Take the nearest level that leaves a way to finish within the budget."""
        rounding, chosen = _ROUNDING * self.span, np.empty_like(values)
        size = self.max_change[:, None, None] + rounding
        previous, left = self.last[:, None, None], self.budget[:, None, None] + rounding
        for step in range(values.shape[2]):
            low, high = self.low[:, step, None, None], self.high[:, step, None, None]
            needed = lowest = np.broadcast_to(levels, (len(values), 1, len(levels)))
            if np.isfinite(self.budget).any():
                for later in self.low.T[step + 1 :]:
                    lowest = np.maximum(lowest - size, later[:, None, None])
                    lowest = self._round_up(lowest, levels)
                    needed = needed + lowest
            barred = (levels < low) | (levels > high) | (needed > left)
            barred = barred | (np.abs(levels - previous) > size)
            gaps = np.where(barred, np.inf, np.abs(levels - values[..., step, None]))
            chosen[..., step] = levels[gaps.argmin(axis=2)]
            previous = chosen[..., step, None]
            left = left - previous
        return chosen

    def _lowest(
        self, low: np.ndarray, last: np.ndarray, levels: np.ndarray | None
    ) -> np.ndarray:
        size, horizon = self.max_change, low.shape[1]
        low = self._round_up(low, levels)
        if np.isinf(size).all():
            return low
        steps = [last, *low.T]
        moves = [(step, step - 1) for step in range(1, horizon + 1)]
        for step, neighbour in moves + [(b, a) for a, b in moves[:0:-1]]:
            with np.errstate(invalid="ignore"):  # No level may be left, at infinity.
                floor = steps[neighbour] - size
            raised = floor > steps[step] + _ROUNDING * self.span
            steps[step] = self._round_up(np.where(raised, floor, steps[step]), levels)
        return np.column_stack(steps[1:])

    def _round_up(self, values: np.ndarray, levels: np.ndarray | None) -> np.ndarray:
        if levels is None:
            return values
        above = np.searchsorted(levels, values - _ROUNDING * self.span)
        return np.append(levels, np.inf)[above]
