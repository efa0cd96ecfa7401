"""Counterfactual bounds under the curvature sensitivity model."""

from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ctplan.bounds._bgm import BGM
from ctplan.bounds._search import Models, search_models
from ctplan.panel import read_outcomes
from ctplan.training import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    Class,
    Constraints,
    check_device,
    declare,
    seeded,
)

if TYPE_CHECKING:
    from ctplan.plot import BoundsDisplay

_MAX_QUANTILES = 4096
_TAIL = 0.025


@dataclass_transform(kw_only_default=True, eq_default=False)
def _bounds_class(estimator: Class) -> Class:
    return declare(estimator, {})


@_bounds_class
class APID(BGM):
    """Augmented pseudo-invertible decoder (Melnychuk et al., NeurIPS 2023).

    Bounds the outcome that a subject should expect under the other treatment. `fit`
    trains several hundred structural models that all reproduce both arms, from
    straight level sets to very curved ones. A bound is the most extreme answer among
    them, after a penalty on curvature. The treatment must be unconfounded. See
    :doc:`/methods/bounds`.

    A saved file holds every training outcome, sorted within its arm.

    Parameters
    ----------
    curvature_weight : float, default=10.0
        The penalty on curvature. Larger values assume more and give narrower bounds.
        It can be changed after fitting.
    n_blocks : int, default=10
        Residual blocks in each decoder.
    n_steps : int, default=60
        Updates at each of nine penalties. More tend to reveal wider bounds.
    learning_rate : float, default=0.02
        The peak rate of Adam.
    device : str, default="cpu"
        The torch device to train on.
    verbose : bool, default=None
        Whether to show a progress bar. By default, only in a terminal or a notebook.
    random_state : int, default=None
        Seeds the fit.

    Attributes
    ----------
    outcomes_ : list of ndarray
        Each arm's sorted outcomes.

    Examples
    --------
    >>> from ctplan.datasets import TwoArms
    >>> treatment, y = TwoArms().sample(random_state=0)
    >>> apid = APID(n_blocks=2, n_steps=2, random_state=0).fit(treatment, y)
    >>> bounds = apid.predict_bounds([1.0], treatment=0)
    >>> bool(bounds["low"][0] < -0.9 and bounds["high"][0] > 0.9)
    True
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "curvature_weight": [NON_NEGATIVE],
        "n_blocks": [COUNT],
        "n_steps": [COUNT],
        "learning_rate": [POSITIVE],
        "device": [str],
        "verbose": ["verbose", None],
        "random_state": ["random_state", np.random.Generator],
    }
    curvature_weight: float = 10.0
    n_blocks: int = 10
    n_steps: int = 60
    learning_rate: float = 0.02
    device: str = "cpu"
    verbose: bool | None = None
    random_state: Any = None

    _saved_types: ClassVar[tuple[type, ...]] = (*BGM._saved_types, Models)
    _learned: ClassVar[tuple[str, ...]] = (*BGM._learned, "models_")

    def predict_bounds(
        self,
        y: ArrayLike,
        treatment: Any = 0,
        *,
        curvature_weight: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Bound the expected outcome under the treatment that was not received.

        This is the ECOU for the untreated and the ECOT for the treated.

        Parameters
        ----------
        y : float or array-like of shape (n_subjects,)
            The outcomes that were seen, within the range of their arm.
        treatment : scalar or array-like of shape (n_subjects,), default=0
            The treatment that was received.
        curvature_weight : float or array-like, default=None
            One penalty or several. By default, the estimator's.

        Returns
        -------
        pandas.DataFrame
            A row for each weight and subject, under the index of `y`. Beside ``y``,
            ``curvature_weight``, ``low``, ``high`` and both answers of :meth:`predict`,
            each bound has three columns, such as:

            ``low_curvature``
                The mean curvature of the model that attains it.
            ``low_distance``
                The Wasserstein distance of that model from the data, in deviations.
            ``low_informative``
                False if it lies in the outer 2.5% of the other arm's outcomes.
        """
        ranks, arms = self._read_queries(y, treatment)
        given = self.curvature_weight if curvature_weight is None else curvature_weight
        weights = np.atleast_1d(given).astype(float)
        if not len(weights) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"curvature_weight must be 0 or more, got {given!r}.")
        answers, tables = self._bijective(ranks, arms), []
        for weight in weights:
            columns = {
                "y": read_outcomes(y).to_numpy()[:, 0],
                "curvature_weight": weight,
            }
            sides = {"low": answers.min(axis=1), "high": answers.max(axis=1)}
            for side, bijective in sides.items():
                columns |= self._bound(
                    side, weight, ranks.to_numpy(), 1 - arms, bijective.to_numpy()
                )
            table = answers.assign(**columns)
            first = ["y", "curvature_weight", "low", "high"]
            tables.append(table[first + list(table.columns.drop(first))])
        return pd.concat(tables)

    def plot(
        self,
        treatment: Any = 0,
        *,
        curvature_weight: ArrayLike | None = None,
        ax: Any = None,
    ) -> "BoundsDisplay":
        """Draw the bounds against the outcome that was seen, with the BGM curves.

        Parameters
        ----------
        treatment, curvature_weight
            As in :meth:`predict_bounds`, for one treatment.
        ax : matplotlib Axes, default=None
            By default, those of a new figure.

        Returns
        -------
        ctplan.plot.BoundsDisplay
        """
        from ctplan.plot import BoundsDisplay  # matplotlib is slow to import

        check_is_fitted(self)
        (arm,) = self.arms_.encode(treatment)
        first, last = self._quantiles(arm, [0.02, 0.98])
        seen = np.linspace(first, last, 120)
        bounds = self.predict_bounds(seen, treatment, curvature_weight=curvature_weight)
        names = [
            f"{self.outcome_name_} with {self.arms_.options.name} = {label}"
            for label in self.arms_.labels
        ]
        return BoundsDisplay(bounds, names[arm], names[1 - arm]).plot(ax=ax)

    def _fit(self, treatment: ArrayLike, y: ArrayLike) -> None:
        check_device(self.device)
        super()._fit(treatment, y)
        ranks = np.linspace(0, 1, min(max(map(len, self.outcomes_)), _MAX_QUANTILES))
        quantiles = [
            (self._quantiles(arm, ranks) - outcomes.mean()) / outcomes.std()
            for arm, outcomes in enumerate(self.outcomes_)
        ]
        rng = np.random.default_rng(self.random_state)
        with seeded(int(rng.integers(2**63))):
            self.models_ = search_models(
                np.array(quantiles),
                int(self.n_blocks),
                int(self.n_steps),
                rng,
                learning_rate=self.learning_rate,
                device=self.device,
                verbose=self.verbose,
            )

    def _bound(
        self,
        side: str,
        weight: float,
        ranks: np.ndarray,
        others: np.ndarray,
        bijective: np.ndarray,
    ) -> dict[str, np.ndarray]:
        sign = 1 if side == "high" else -1
        found, informative = np.empty((3, len(ranks))), np.empty(len(ranks), dtype=bool)
        for arm in np.unique(others):
            rows, outcomes = others == arm, self.outcomes_[arm]
            center, spread = outcomes.mean(), outcomes.std()
            straight = (bijective[rows] - center) / spread
            found[:, rows] = self.models_[arm].best(ranks[rows], straight, sign, weight)
            bound = center + spread * found[0, rows]
            # Rounding must not leave a bijective answer outside.
            found[0, rows] = sign * np.maximum(sign * bound, sign * bijective[rows])
            tail = self._quantiles(arm, 0.5 + sign * (0.5 - _TAIL))
            informative[rows] = sign * (tail - bound) > 0
        return {
            side: found[0],
            f"{side}_curvature": found[1],
            f"{side}_distance": found[2],
            f"{side}_informative": informative,
        }
