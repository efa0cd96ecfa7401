"""What the user wants to reach."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctplan.panel import Panel, suggest


@dataclass(frozen=True, eq=False)
class Range:
    """A target that any value between two limits meets.

    Parameters
    ----------
    low, high : float, pandas.Series or array-like, default=None
        One limit for all, or one for each subject. None leaves that side open.

    Examples
    --------
    >>> Range(high=3)
    Range(low=None, high=3)
    """

    low: Any = None
    high: Any = None


@dataclass(frozen=True, eq=False)
class At:
    """Targets for several steps.

    Parameters
    ----------
    targets : dict
        A number, a Series or a :class:`Range`, by step. Step 1 is the first outcome
        after the origin.

    Examples
    --------
    >>> target = At({3: 5.0, 6: Range(1, 3)})
    """

    targets: Mapping[int, Any]


@dataclass(frozen=True, eq=False)
class Hold:
    """A target to meet at every step from `start` to the end of the plan.

    Parameters
    ----------
    target : float, pandas.Series or Range
        What to hold.
    start : int, default=1
        Step 1 is the first outcome after the origin.

    Examples
    --------
    >>> target = Hold(Range(80, 120), start=3)
    """

    target: Any
    start: int = 1


class Limits(NamedTuple):
    """Limits of shape (subjects, horizon, outcomes): equal for a point, NaN if none.

    All subjects have their limits in the same cells.
    """

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def empty(cls, history: Panel, horizon: int) -> "Limits":
        shape = (len(history), horizon, len(history.roles.outcomes))
        return cls(np.full(shape, np.nan), np.full(shape, np.nan))

    @property
    def points(self) -> np.ndarray:
        return self.low == self.high

    def last_points(self) -> np.ndarray:
        """Return the last step's targets, for callers that can use no other kind."""
        if (self.low < self.high).any() or not np.isnan(self.low[:, :-1]).all():
            raise ValueError(
                "Only a point target at the last step can be used here. Give a number "
                "or a Series in place of Range, At or Hold."
            )
        return self.low[:, -1]


def read_target(history: Panel, target: Any, horizon: int) -> Limits:
    """Spell out a target for every subject, step and outcome."""
    outcomes = history.roles.outcomes
    if isinstance(target, pd.DataFrame):
        target = dict(target.items())
    if not isinstance(target, Mapping):
        if len(outcomes) > 1:
            raise ValueError(
                f"There are several outcomes, {list(outcomes)}, so name the ones to "
                f"reach: target={{{outcomes[0]!r}: ...}}."
            )
        target = {outcomes[0]: target}
    limits = Limits.empty(history, horizon)
    for name, wanted in target.items():
        if name not in outcomes:
            raise ValueError(
                f"The target names {name!r}, which is not an outcome. "
                f"{suggest(name, outcomes)} Pass a Series for a target by subject, and "
                "At(...) for targets by step."
            )
        for step, value in _by_step(wanted, horizon).items():
            cells = np.s_[:, step - 1, outcomes.index(name)]
            if isinstance(value, Range):
                low, high = read_range(history, name, value.low, value.high, "Range")
            else:
                low = high = by_subject(history, name, value, "target")
            limits.low[cells], limits.high[cells] = low, high
    if np.isnan(limits.low).all():
        raise ValueError(f"The target is empty. Give one for one of {list(outcomes)}.")
    return limits


def read_range(
    history: Panel, name: Hashable, low: Any, high: Any, what: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subject's limits, infinite on an open side."""
    lows, highs = (
        by_subject(
            history, name, edge if limit is None else limit, f"{what} limit", edge
        )
        for limit, edge in ((low, -np.inf), (high, np.inf))
    )
    if low is None and high is None:
        raise ValueError(
            f"The {what} for {name!r} has no limit. Give low, high or both."
        )
    if (reversed_ := lows > highs).any():
        raise ValueError(
            f"The {what} for {name!r} has low above high for subject "
            f"{history.subjects[reversed_].tolist()[0]!r}. Swap or correct them."
        )
    return lows, highs


def by_subject(
    history: Panel, name: Hashable, given: Any, what: str, allowed: float = 0.0
) -> np.ndarray:
    """Read one number, or one for each subject. Only `allowed` may be infinite."""
    if isinstance(given, pd.Series):
        given = history.align(given, what)
    try:
        values = np.broadcast_to(np.asarray(given, dtype=float), len(history))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The {what} for {name!r} must be a number, a Series indexed by subject, "
            f"or an array of {len(history)} numbers in the order of `subjects`."
        ) from error
    if (invalid := ~np.isfinite(values) & (values != allowed)).any():
        raise ValueError(
            f"The {what} for {name!r} is missing or infinite for subject "
            f"{history.subjects[invalid].tolist()[0]!r}. Give a finite number, or "
            "leave the subject out."
        )
    return values


def check_step(step: Any, horizon: int) -> int:
    if not isinstance(step, Integral) or not 1 <= int(step) <= horizon:
        raise ValueError(
            f"Steps count from 1 to the horizon, {horizon}, but got {step!r}. Correct "
            "the step, or plan further ahead."
        )
    return int(step)


def _by_step(wanted: Any, horizon: int) -> dict[int, Any]:
    if isinstance(wanted, At):
        return {check_step(k, horizon): value for k, value in wanted.targets.items()}
    if isinstance(wanted, Hold):
        steps = range(check_step(wanted.start, horizon), horizon + 1)
        return dict.fromkeys(steps, wanted.target)
    return {horizon: wanted}
