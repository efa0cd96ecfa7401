"""The two closed-form counterfactuals, and the reading of a two-arm study."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ctplan.panel import Arms, Options, check_paired, pair_rows, read_outcomes
from ctplan.persistence import Saveable
from ctplan.training import Constraints


class BGM(Saveable, BaseEstimator):
    """The counterfactuals under a bijective generation mechanism.

    If one hidden quantity decides the outcome, a subject keeps their rank under the
    other treatment, or takes the opposite rank. These are two point answers, and not
    bounds. The treatment must be unconfounded. See :doc:`/methods/bounds`.

    A saved file holds every training outcome, sorted within its arm.

    Attributes
    ----------
    outcomes_ : list of ndarray
        Each arm's sorted outcomes.

    Examples
    --------
    >>> y = np.r_[np.arange(11), 100 + 2 * np.arange(11)]
    >>> BGM().fit(np.repeat([0, 1], 11), y).predict([2], treatment=0)
       same_direction  opposite_direction
    0           104.0               116.0
    """

    _parameter_constraints: ClassVar[Constraints] = {}
    _saved_types: ClassVar[tuple[type, ...]] = (Arms, Options)
    _learned: ClassVar[tuple[str, ...]] = ("arms_", "outcomes_", "outcome_name_")

    def fit(self, treatment: ArrayLike, y: ArrayLike) -> Self:
        """Learn from one sample of outcomes for each arm.

        Parameters
        ----------
        treatment : array-like of shape (n_rows,)
            The binary treatment.
        y : array-like of shape (n_rows,)
            The continuous outcome.

        Returns
        -------
        self
        """
        self._validate_params()
        with self._all_or_nothing():
            self._fit(treatment, y)
        return self

    def predict(self, y: ArrayLike, treatment: Any = 0) -> pd.DataFrame:
        """Return both bijective answers for the outcome under the other treatment.

        Parameters
        ----------
        y : float or array-like of shape (n_subjects,)
            The outcomes that were seen, within the range of their arm.
        treatment : scalar or array-like of shape (n_subjects,), default=0
            The treatment that was received.

        Returns
        -------
        pandas.DataFrame
            The columns ``same_direction`` and ``opposite_direction``.
        """
        return self._bijective(*self._read_queries(y, treatment))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        tags.target_tags.required = True
        return tags

    def _fit(self, treatment: ArrayLike, y: ArrayLike) -> None:
        given, values = map(_one_column, pair_rows(treatment, y))
        self.arms_ = Arms.fit(given.name or "treatment", given)
        codes, self.outcome_name_ = self.arms_.encode(given), values.name
        self.outcomes_ = [np.sort(values[codes == arm]) for arm in (0, 1)]
        for label, outcomes in zip(self.arms_.labels, self.outcomes_, strict=True):
            if len(distinct := np.unique(outcomes)) <= 2:
                raise ValueError(
                    f"With treatment {label!r} the outcome only takes the values "
                    f"{distinct.tolist()}. These answers need a continuous outcome."
                )

    def _read_queries(self, y: Any, treatment: Any) -> tuple[pd.Series, np.ndarray]:
        """Return each subject's rank in their own arm, and that arm."""
        check_is_fitted(self)
        values = _one_column(read_outcomes(y))
        if np.ndim(treatment):
            check_paired(treatment, y if np.ndim(y) else values)
        arms = np.broadcast_to(self.arms_.encode(treatment), len(values))
        ranks = np.empty(len(values))
        for arm, outcomes in enumerate(self.outcomes_):
            own, (low, high) = values[arms == arm], outcomes[[0, -1]]
            if len(outside := own[~own.between(low, high)]):
                raise ValueError(
                    f"The outcome {outside.iloc[0]:g} lies outside the data for "
                    f"treatment {self.arms_.labels[arm]!r}, which run from {low:g} to "
                    f"{high:g}, so nothing is known of it. Check it and its treatment."
                )
            distinct, counts = np.unique(outcomes, return_counts=True)
            middles = (counts.cumsum() - counts / 2) / len(outcomes)
            ranks[arms == arm] = np.interp(own, distinct, middles)
        return pd.Series(ranks, values.index), arms

    def _quantiles(self, arm: int, ranks: ArrayLike) -> np.ndarray:
        outcomes = self.outcomes_[arm]
        middles = (np.arange(len(outcomes)) + 0.5) / len(outcomes)
        return np.interp(np.asarray(ranks), middles, outcomes)

    def _bijective(self, ranks: pd.Series, arms: np.ndarray) -> pd.DataFrame:
        directions = {"same_direction": ranks, "opposite_direction": 1 - ranks}
        columns = {
            name: np.where(arms, self._quantiles(0, shares), self._quantiles(1, shares))
            for name, shares in directions.items()
        }
        return pd.DataFrame(columns, ranks.index)

    def _export(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._learned}

    def _restore(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)


def _one_column(table: pd.DataFrame) -> pd.Series:
    if table.shape[1] != 1:
        raise ValueError(
            f"Expected one column, got {table.shape[1]}. These estimators take one "
            "treatment and one outcome, and no covariates."
        )
    return table.iloc[:, 0]
