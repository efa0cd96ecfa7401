"""The API that every density estimator shares, in the user's units."""

from abc import abstractmethod
from collections.abc import Hashable
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from ctplan.density._marginals import Average, Histogram, Marginal
from ctplan.density._parameters import density_class
from ctplan.density._study import Study, fit_logistic, overlap, predict_logistic
from ctplan.nn.families import Mixture, Spline
from ctplan.panel import (
    Arms,
    Covariates,
    Options,
    Scale,
    fit_scale,
    pair_rows,
    read_outcomes,
    select_columns,
)
from ctplan.persistence import Saveable
from ctplan.training import RATE, Constraints

if TYPE_CHECKING:
    from ctplan.plot import DensityDisplay

# In deviations. Training takes a value beyond it for one at it.
_WILD = 10.0
_SCORE_PROPENSITY = 0.02
_LEARNED = ("arms_", "covariates_", "scales_", "marginals_", "_logistic")


@density_class
class BaseDensity(Saveable, BaseEstimator):
    """The methods of every density estimator. A subclass supplies `_fit`."""

    _parameter_constraints: ClassVar[Constraints] = {
        "treatment": [Hashable],
        "scale": [StrOptions({"auto", "linear", "log"})],
        "min_propensity": [RATE],
        "random_state": ["random_state", np.random.Generator],
    }
    treatment: Hashable = "treatment"
    scale: str = "auto"
    min_propensity: float = 0.05
    random_state: Any = None

    _saved_types: ClassVar[tuple[type, ...]] = (
        *(Arms, Covariates, Options, Scale),
        *(Average, Histogram, Mixture, Spline),
    )

    def fit(self, X: pd.DataFrame | ArrayLike, y: ArrayLike) -> Self:
        """Learn how the outcome would be distributed if everyone got each treatment.

        Parameters
        ----------
        X : pandas.DataFrame or array-like
            The treatment's column and, in all the others, what drove its choice.
            Covariates may be text, and may have empty cells.
        y : array-like of shape (n_rows,) or (n_rows, 2)
            The outcomes.

        Returns
        -------
        self
        """
        self._validate_params()
        with self._all_or_nothing():
            self._fit_table(*pair_rows(X, y))
        return self

    def score_samples(self, y: ArrayLike, treatment: Any = 1) -> np.ndarray:
        """Return the log-density of outcomes, had everyone been given a treatment.

        Parameters
        ----------
        y : array-like of shape (n_points,) or (n_points, 2)
            The outcomes.
        treatment : scalar, default=1
            One of the treatment's two values.

        Returns
        -------
        ndarray of shape (n_points,)
        """
        marginal, values = self._marginal(treatment), self._read_outcomes(y)
        slopes = sum(s.log_slope(values[name]) for name, s in self.scales_.items())
        return marginal.log_prob(self._encode(values)) + slopes

    def sample(
        self, n_samples: int = 1, treatment: Any = 1, *, random_state: Any = None
    ) -> np.ndarray:
        """Draw outcomes under a treatment.

        Parameters
        ----------
        n_samples : int, default=1
            The number of draws.
        treatment : scalar, default=1
            One of the treatment's two values.
        random_state : int, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, 2)
        """
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        rng = np.random.default_rng(random_state)
        drawn = self._marginal(treatment).sample(n_samples, rng)
        pairs = zip(self.scales_.values(), drawn.T, strict=True)
        columns = [scale.decode(column) for scale, column in pairs]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def cdf(self, y: ArrayLike, treatment: Any = 1) -> np.ndarray:
        """Return the chance that a single outcome is at most `y`.

        Parameters
        ----------
        y : float or array-like
            Values of the outcome.
        treatment : scalar, default=1
            One of the treatment's two values.

        Returns
        -------
        ndarray
            Of the shape of `y`.
        """
        marginal, scale = self._marginal(treatment), self._only_scale()
        if np.isnan(values := np.asarray(y, dtype=float)).any():
            raise ValueError("y has a missing value. Drop it.")
        return marginal.cdf(scale.encode(values).reshape(-1, 1)).reshape(values.shape)[
            ()
        ]

    def quantile(self, q: ArrayLike, treatment: Any = 1) -> np.ndarray:
        """Return the value that a single outcome stays below with chance `q`.

        Parameters
        ----------
        q : float or array-like
            Chances, strictly between 0 and 1.
        treatment : scalar, default=1
            One of the treatment's two values.

        Returns
        -------
        ndarray
            Of the shape of `q`.
        """
        marginal, scale = self._marginal(treatment), self._only_scale()
        chances = np.asarray(q, dtype=float)
        if not ((chances > 0) & (chances < 1)).all():
            raise ValueError(f"q must lie strictly between 0 and 1, got {q!r}.")
        found = find_root(
            lambda y, q: marginal.cdf(np.sinh(y).reshape(-1, 1)).reshape(y.shape) - q,
            (-_WILD, _WILD),
            args=(chances,),
            tolerances={"xatol": 1e-9},
        )
        return scale.decode(np.sinh(np.asarray(found.x)))

    def probability(
        self, low: ArrayLike = -np.inf, high: ArrayLike = np.inf, treatment: Any = 1
    ) -> np.ndarray:
        """Return the chance that a single outcome lies in a range.

        Parameters
        ----------
        low, high : float or array-like, default=-inf and inf
            The ends of the range.
        treatment : scalar, default=1
            One of the treatment's two values.

        Returns
        -------
        ndarray
            Of the shape that the ends broadcast to.
        """
        if np.greater(low, high).any():
            raise ValueError(f"low must not exceed high, got {low!r} and {high!r}.")
        return self.cdf(high, treatment) - self.cdf(low, treatment)

    def score(self, X: pd.DataFrame | ArrayLike, y: ArrayLike) -> float:
        """Estimate the mean log-density of the potential outcomes, from factual rows.

        Each arm's rows are weighted by their inverse propensity, and the arms are
        averaged. The propensity is a logistic regression fitted to the training rows,
        and is the same whatever the parameters, so scores can be compared.

        Parameters
        ----------
        X, y
            As in :meth:`fit`, for rows that it has not seen.

        Returns
        -------
        float
            Higher is better.
        """
        check_is_fitted(self)
        table, outcomes = pair_rows(X, y)
        study = self._read(table, values := self._read_outcomes(outcomes))
        propensity = predict_logistic(self._logistic, study.x)
        propensity = propensity.clip(_SCORE_PROPENSITY, 1 - _SCORE_PROPENSITY)
        weights, means = study.weights(propensity, 0), []
        for arm in np.unique(study.arm):
            rows = study.arm == arm
            logs = self.score_samples(values[rows], self.arms_.labels[arm])
            means.append(np.average(logs, weights=weights[rows, arm]))
        return float(np.mean(means))

    def plot(self, *, ax: Any = None) -> "DensityDisplay":
        """Draw both arms' densities: curves for one outcome, contours for two.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, those of a new figure.

        Returns
        -------
        ctplan.plot.DensityDisplay
        """
        from ctplan.plot import DensityDisplay  # matplotlib is slow to import

        check_is_fitted(self)
        labels, names = self.arms_.labels, list(self.scales_)
        drawn = np.concatenate([self.sample(5000, a, random_state=0) for a in labels])
        ends = np.quantile(drawn.reshape(len(drawn), -1), [0.002, 0.998], axis=0)
        axes = np.linspace(ends[0], ends[1], 300 if len(names) == 1 else 50).T
        grid = pd.MultiIndex.from_product(axes, names=names)
        points = grid.to_frame()
        densities = pd.DataFrame(
            {label: np.exp(self.score_samples(points, label)) for label in labels}, grid
        )
        return DensityDisplay(
            densities.rename_axis(columns=self.arms_.options.name)
        ).plot(ax=ax)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit_table(self, table: pd.DataFrame, values: pd.DataFrame) -> None:
        self.arms_ = Arms.fit(self.treatment, _column(table, self.treatment))
        _check_outcomes(values, table, self.scale)
        self.covariates_ = Covariates.fit(
            table.drop(columns=self.treatment, errors="ignore")
        )
        self.scales_ = {n: fit_scale(values[n].to_numpy(), self.scale) for n in values}
        study = self._read(table, values)
        # In one order, so that shuffling the table does not change the fit.
        order = np.lexsort([*study.x.T, study.arm, *study.y.T])
        study = Study(
            study.x[order], study.arm[order], study.y[order].clip(-_WILD, _WILD)
        )
        self._logistic = fit_logistic(study)
        self.marginals_, propensity = self._fit(
            study, np.random.default_rng(self.random_state)
        )
        if propensity is None:
            propensity = predict_logistic(self._logistic, study.x)
        self._set_overlap(overlap(study, propensity, self.min_propensity))

    def _set_overlap(self, table: pd.DataFrame) -> None:
        arms = self.arms_.options
        self.overlap_ = table.set_axis(pd.Index(arms.labels, name=arms.name))

    def _read(self, table: pd.DataFrame, values: pd.DataFrame) -> Study:
        arm = self.arms_.encode(_column(table, self.arms_.options.name))
        return Study(self.covariates_.encode(table), arm, self._encode(values))

    def _read_outcomes(self, y: Any) -> pd.DataFrame:
        values, names = read_outcomes(y), list(self.scales_)
        if values.shape[1] != len(names):
            raise ValueError(
                f"y must have {len(names)} column(s), as in fit, got {values.shape[1]}."
            )
        return (
            values[names]
            if set(values) == set(names)
            else values.set_axis(names, axis=1)
        )

    def _encode(self, values: pd.DataFrame) -> np.ndarray:
        return np.column_stack([s.encode(values[n]) for n, s in self.scales_.items()])

    def _marginal(self, treatment: Any) -> Marginal:
        check_is_fitted(self)
        if np.ndim(treatment):
            raise ValueError(f"treatment must be one of {list(self.arms_.labels)}.")
        return self.marginals_[self.arms_.encode(treatment)[0]]

    def _only_scale(self) -> Scale:
        first, *others = self.scales_.values()
        if others:
            raise ValueError(
                "Quantiles and ranges are for one outcome, and this was fitted to two. "
                "Use sample, or fit to one column."
            )
        return first

    def _export(self) -> dict[str, Any]:
        learned = {name: getattr(self, name) for name in _LEARNED}
        return {"fitted": learned, "overlap": self.overlap_.to_dict("list")}

    def _restore(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved["fitted"])
        self._set_overlap(pd.DataFrame(saved["overlap"]))

    @abstractmethod
    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], np.ndarray | None]:
        """Return each arm's density and, if the method fits one, the propensity."""


def _column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    return select_columns(table, [name])[name].set_axis(table.index)


def _check_outcomes(values: pd.DataFrame, table: pd.DataFrame, scale: str) -> None:
    if values.shape[1] > 2:
        raise ValueError(f"y may have one or two columns, got {values.shape[1]}.")
    for name, column in values.items():
        for other, cells in table.select_dtypes("number").items():
            if np.array_equal(cells.astype(float), column):
                raise ValueError(f"The outcome is also in X, as {other!r}. Drop that.")
        if column.nunique() <= 2:
            raise ValueError(
                f"The outcome {name!r} only takes the values {column.unique().tolist()}"
                ", so it has no density. These estimators need a continuous outcome."
            )
        if scale == "log" and column.min() < 0:
            raise ValueError(
                f"The outcome {name!r} goes down to {column.min()}, so it has no log "
                "scale. Use scale='auto'."
            )
