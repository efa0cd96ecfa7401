"""The limits that a user can put on a plan."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ctplan.panel import Options, Panel, TimeGrid, read_decided
from ctplan.planning._allowed import Allowed
from ctplan.planning._targets import by_subject, check_step, read_range


@dataclass(frozen=True, eq=False)
class Constraint(ABC):
    """A limit on one treatment."""

    name: Hashable

    @abstractmethod
    def restrict(self, allowed: Allowed, history: Panel, grid: TimeGrid) -> None:
        """Add this limit to those already set.

        :meta private:
        """

    def _check_numeric(self, allowed: Allowed) -> None:
        if isinstance(allowed.treatment, Options) and not allowed.treatment.is_numeric:
            raise ValueError(
                f"{type(self).__name__} needs amounts, but {self.name!r} has unordered "
                "options. Use Levels or Fixed for it."
            )

    def _read_values(self, allowed: Allowed, given: np.ndarray) -> np.ndarray:
        column = pd.Series(given.ravel()).infer_objects()
        values = allowed.treatment.read(column, lambda _: type(self).__name__)
        return values.reshape(given.shape)


@dataclass(frozen=True, eq=False)
class Bounds(Constraint):
    """Keep a treatment between limits at every step.

    Parameters
    ----------
    name : str
        The treatment.
    low, high : float, pandas.Series or array-like, default=None
        One limit for all, or one for each subject. They can narrow the range seen in
        training, but not widen it.

    Examples
    --------
    >>> for_all = Bounds("chemo", high=0.6)
    >>> by_subject = Bounds("chemo", high=pd.Series({"ann": 0.4, "bo": 0.6}))
    """

    low: Any = None
    high: Any = None

    def restrict(self, allowed: Allowed, history: Panel, grid: TimeGrid) -> None:
        self._check_numeric(allowed)
        low, high = read_range(history, self.name, self.low, self.high, "Bounds")
        allowed.low = np.maximum(allowed.low, low[:, None])
        allowed.high = np.minimum(allowed.high, high[:, None])


@dataclass(frozen=True, eq=False)
class Levels(Constraint):
    """Allow only certain values of a treatment, such as tablet sizes.

    Parameters
    ----------
    name : str
        The treatment.
    values : list
        Doses or options. Include 0 if the treatment may be left out. Doses outside
        the range seen in training are not used.

    Examples
    --------
    >>> tablets = Levels("mg", [0, 5, 10])
    >>> no_rich_food = Levels("diet", ["plain", "low salt"])
    """

    values: Any

    def restrict(self, allowed: Allowed, history: Panel, grid: TimeGrid) -> None:
        given = [self.values] if np.isscalar(self.values) else list(self.values)
        levels = np.unique(self._read_values(allowed, np.array(given, dtype=object)))
        if not len(levels) or np.isnan(levels).any():
            raise ValueError(
                f"Levels for {self.name!r} needs values, none of them empty."
            )
        known = levels if allowed.levels is None else allowed.levels
        allowed.levels = np.intersect1d(known, levels)


@dataclass(frozen=True, eq=False)
class MaxChange(Constraint):
    """Limit a treatment's change from one step to the next.

    The first change is counted from the last dose that the history records, and is
    free if it records none.

    Parameters
    ----------
    name : str
        The treatment.
    size : float, pandas.Series or array-like
        The largest change, up or down, for all or for each subject.

    Examples
    --------
    >>> slow_titration = MaxChange("mg", 2.5)
    """

    size: Any

    def restrict(self, allowed: Allowed, history: Panel, grid: TimeGrid) -> None:
        self._check_numeric(allowed)
        size = by_subject(history, self.name, self.size, "MaxChange", np.inf)
        if (size < 0).any():
            raise ValueError(f"MaxChange for {self.name!r} must not be negative.")
        allowed.max_change = np.minimum(allowed.max_change, size)


@dataclass(frozen=True, eq=False)
class Budget(Constraint):
    """Limit a treatment's sum over the horizon.

    Parameters
    ----------
    name : str
        The treatment. For a yes/no treatment, the sum counts the steps with it.
    total : float, pandas.Series or array-like
        The largest sum, for all or for each subject.

    Examples
    --------
    >>> in_all = Budget("radio", 2.0)
    """

    total: Any

    def restrict(self, allowed: Allowed, history: Panel, grid: TimeGrid) -> None:
        self._check_numeric(allowed)
        total = by_subject(history, self.name, self.total, "Budget", np.inf)
        allowed.budget = np.minimum(allowed.budget, total)


@dataclass(frozen=True, eq=False)
class Fixed(Constraint):
    """Set a treatment that is already decided, such as a planned meal.

    Parameters
    ----------
    name : str
        The treatment.
    values : scalar, list, dict, pandas.Series, pandas.DataFrame or ndarray
        One value for every step; a list with one for each step; a dict by step,
        counted from 1; a Series by subject; a table like ``Plan.treatments``; or an
        array of shape (n_subjects, horizon). None and NaN leave a step free.

    Examples
    --------
    >>> lunch_at_the_second_step = Fixed("meal", [0, 60, 0, 0])
    """

    values: Any

    def restrict(self, allowed: Allowed, history: Panel, grid: TimeGrid) -> None:
        given = np.full_like(allowed.low, None, dtype=object)
        if isinstance(self.values, Mapping):
            for step, value in self.values.items():
                index = check_step(step, given.shape[1]) - 1
                given[:, index] = self._by_subject(history, value)
        elif isinstance(self.values, pd.DataFrame):
            given[:] = read_decided(
                history, grid, self.values, self.name, given.shape[1]
            )
        elif isinstance(self.values, pd.Series):
            given[:] = self._by_subject(history, self.values)[:, None]
        elif np.shape(self.values) in ((), given.shape[1:], given.shape):
            given[:] = self.values
        else:
            raise ValueError(
                f"Fixed values for {self.name!r} must have shape {given.shape[1:]}, "
                f"one for each step, or {given.shape}. Got {np.shape(self.values)}."
            )
        values = self._read_values(allowed, given)
        allowed.low = np.fmax(allowed.low, values)
        allowed.high = np.fmin(allowed.high, values)

    @staticmethod
    def _by_subject(history: Panel, value: Any) -> np.ndarray:
        if isinstance(value, pd.Series):
            value = history.align(value, "Fixed value")
        return np.asarray(value, dtype=object)


@dataclass(frozen=True, eq=False)
class Corridor:
    """Keep an outcome between limits at every step of the plan.

    The corridor comes before the target. If it cannot be kept, the plan comes as near
    as it can and is not ``reachable``.

    Parameters
    ----------
    outcome : str
        The outcome.
    low, high : float, pandas.Series or array-like, default=None
        One limit for all, or one for each subject.
    probability : float, default=0.9
        The least chance that the whole trajectory stays inside.

    Examples
    --------
    >>> no_hypoglycaemia = Corridor("glucose", low=70, probability=0.95)
    """

    outcome: Hashable
    low: Any = None
    high: Any = None
    probability: float = 0.9
