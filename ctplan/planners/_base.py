"""The API that every planner shares: the user's tables in, and tables out."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from ctplan.metrics import factual_windows, forecast_skill
from ctplan.panel import (
    Panel,
    PanelTransformer,
    Sequences,
    check_panel,
    future_table,
    read_treatments,
)
from ctplan.planners._holdout import hold_out
from ctplan.planners._parameters import COUNT, Constraints, planner_class
from ctplan.planning import (
    Plan,
    cohort_care,
    interval_offsets,
    read_target,
    usual_care,
)

_UNFITTED = "This %(name)s is not fitted yet. Call fit with a Panel first."


@planner_class
class BasePlanner(BaseEstimator, ABC):
    """The methods of every planner.

    A subclass works on scaled sequences, and never sees a table.
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "max_horizon": [COUNT],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "transformer": [PanelTransformer, None],
        "random_state": ["random_state", np.random.Generator],
    }
    max_horizon: int = 12
    validation_fraction: float = 0.1
    transformer: PanelTransformer | None = None
    random_state: Any = None

    def fit(self, X: Panel, y: None = None) -> Self:
        """Learn how treatments move the outcomes.

        Parameters
        ----------
        X : Panel
            The records of at least two subjects.
        y : None
            Ignored; the outcomes are in the panel.

        Returns
        -------
        self
        """
        self._validate_params()
        panel = check_panel(X)
        # A fit that fails or is interrupted must not leave a mix of two models.
        self.__dict__.pop("errors_", None)
        self.transformer_ = clone(self.transformer or PanelTransformer()).fit(panel)
        sequences = self.transformer_.transform(panel)
        self.cohort_care_ = cohort_care(sequences, self.transformer_.units_.n_options)

        rng = np.random.default_rng(self.random_state)
        training, held_out = hold_out(panel, sequences, self.validation_fraction, rng)
        self._fit(training, held_out, rng)
        windows = factual_windows(held_out, self._n_outcomes, self.max_horizon)
        errors = windows.outcomes(sequences.values[:, : self._n_outcomes])
        if len(errors):
            mean, std = self._forecast(windows.histories, windows.treatments)
            errors = (errors - mean) / std
        # Sorted, so that no subject's course can be read back from a planner.
        self.errors_ = np.sort(errors, axis=0)
        return self

    def plan(
        self,
        history: Panel | pd.DataFrame,
        target: Any,
        horizon: int,
        *,
        coverage: float = 0.9,
    ) -> Plan:
        """Find, for each subject, the treatments that reach a target.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Each subject's record so far. Its last row is the origin.
        target : float, pandas.Series, array-like or dict
            The outcome wanted after `horizon` steps: one number, a Series indexed by
            subject, or an array in the order of ``history.subjects``. With several
            outcomes, a dict of these (or a table) by name; those left out are free.
        horizon : int
            The number of steps to plan, at most ``max_horizon``.
        coverage : float, default=0.9
            The probability that an interval holds its outcome.

        Returns
        -------
        Plan
        """
        panel, sequences = self._read_history(history)
        self._check_horizon(horizon)
        offsets = interval_offsets(self.errors_, coverage)
        goal, units = read_target(panel, target), self.transformer_.units_
        codes, mean, std = self._plan(sequences, units.encode_outcomes(goal), horizon)

        roles, transformer = panel.roles, self.transformer_
        treatments = units.decode_treatments(codes)
        forecast = self._describe(mean, std, offsets)
        summary = pd.DataFrame(
            {name: values[:, -1] for name, values in forecast.items()}, panel.subjects
        )
        targets = pd.DataFrame(goal, panel.subjects, list(roles.outcomes))
        targets = targets.dropna(axis=1)
        summary["reachable"] = np.logical_and.reduce(
            [
                targets[name].between(summary[f"{name}_low"], summary[f"{name}_high"])
                for name in targets
            ]
        )
        return Plan(
            future_table(panel, transformer.grid_, 1 - roles.lag, treatments),
            future_table(panel, transformer.grid_, 1, forecast),
            summary,
            targets,
            panel,
        )

    def predict(
        self,
        history: Panel | pd.DataFrame,
        treatments: pd.DataFrame | ArrayLike | None = None,
        *,
        coverage: float = 0.9,
    ) -> pd.DataFrame:
        """Forecast the outcomes under given treatments.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Each subject's record so far. Its last row is the origin.
        treatments : pandas.DataFrame or array-like, default=None
            A table like ``Plan.treatments``, or an array of shape (n_subjects,
            horizon, n_treatments). By default, usual care for ``max_horizon`` steps.
        coverage : float, default=0.9
            The probability that an interval holds its outcome.

        Returns
        -------
        pandas.DataFrame
            A table like ``Plan.trajectory``.
        """
        panel, sequences = self._read_history(history)
        offsets = interval_offsets(self.errors_, coverage)
        if treatments is None:
            self._check_horizon(horizon := self.errors_.shape[1])
            codes = self._usual(sequences, horizon)
        else:
            codes = self._read_treatments(panel, treatments)
        if codes.ndim != 3:
            raise ValueError(
                "predict takes one plan for each subject, but got several candidates. "
                "Pass one at a time, or rank them with score_plans."
            )
        forecast = self._describe(*self._forecast(sequences, codes), offsets)
        return future_table(panel, self.transformer_.grid_, 1, forecast)

    def score_plans(
        self,
        history: Panel | pd.DataFrame,
        candidates: pd.DataFrame | ArrayLike,
        target: Any,
    ) -> np.ndarray:
        """Score candidate plans by how well they reach a target.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Each subject's record so far. Its last row is the origin.
        candidates : pandas.DataFrame or array-like
            An array of shape (n_subjects, n_candidates, horizon, n_treatments), or a
            table like ``Plan.treatments`` with a further column, ``candidate``.
        target : float, pandas.Series, array-like or dict
            As in :meth:`plan`.

        Returns
        -------
        ndarray of shape (n_subjects, n_candidates)
            Higher is better, within a subject. A table's candidates are sorted.
        """
        panel, sequences = self._read_history(history)
        codes = self._read_treatments(panel, candidates)
        goal = self.transformer_.units_.encode_outcomes(read_target(panel, target))
        return self._rank(sequences, codes if codes.ndim == 4 else codes[:, None], goal)

    def score(self, X: Panel | pd.DataFrame, y: None = None) -> float:
        """Measure the skill of forecasts under the treatments really given.

        The skill is one minus the ratio of the squared error, in the outcome's own
        units, to that of forecasting no change. It is averaged over the outcomes and
        over horizons 1 to ``max_horizon``, as far as the records go.

        Parameters
        ----------
        X : Panel or pandas.DataFrame
            Whole records, of subjects that `fit` has not seen.
        y : None
            Ignored.

        Returns
        -------
        float
            1 is perfect, and 0 is no better than "no change".
        """
        panel, sequences = self._read_history(X)
        windows = factual_windows(sequences, self._n_outcomes, self.max_horizon)
        if not len(windows.rows):
            raise ValueError(
                "No outcome was measured after a known treatment, so there is nothing "
                "to score. Pass whole records."
            )
        # From the table, since scaling may have rounded or clipped a value.
        truth = np.full((len(sequences.values), self._n_outcomes), np.nan)
        rows = self.transformer_.grid_.positions(panel)
        rows += np.repeat(sequences.starts, panel.n_rows)
        truth[rows] = panel.table[list(panel.roles.outcomes)]
        mean, std = self._forecast(windows.histories, windows.treatments)
        unchanged = windows.histories.latest(truth)
        typical = self.transformer_.units_.decode_outcomes(np.zeros(self._n_outcomes))
        unchanged = np.where(np.isnan(unchanged), typical, unchanged)
        return forecast_skill(
            windows.outcomes(truth), self._expected(mean, std), unchanged[:, None]
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "errors_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _n_outcomes(self) -> int:
        return len(self.transformer_.roles_.outcomes)

    def _read_history(self, history: Panel | pd.DataFrame) -> tuple[Panel, Sequences]:
        check_is_fitted(self, msg=_UNFITTED)
        panel = self.transformer_.as_panel(history)
        return panel, self.transformer_.transform(panel)

    def _read_treatments(self, history: Panel, treatments: Any) -> np.ndarray:
        given = read_treatments(history, self.transformer_.grid_, treatments)
        self._check_horizon(given.shape[-2])
        return self.transformer_.units_.encode_treatments(history, given)

    def _check_horizon(self, horizon: int) -> None:
        limit = self.errors_.shape[1]
        if not isinstance(horizon, Integral) or not 1 <= horizon <= limit:
            raise ValueError(
                f"The horizon must be a whole number from 1 to {limit}, got "
                f"{horizon!r}. To look further ahead, fit with a larger max_horizon."
            )

    def _usual(self, histories: Sequences, horizon: int) -> np.ndarray:
        n_options = self.transformer_.units_.n_options
        usual = usual_care(histories, n_options, self.cohort_care_)
        return np.repeat(usual[:, None], horizon, axis=1)

    def _expected(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        return self.transformer_.units_.decode_outcomes(mean, std)

    def _describe(
        self, mean: np.ndarray, std: np.ndarray, offsets: np.ndarray
    ) -> dict[Hashable, np.ndarray]:
        """Name each outcome's mean and interval, in the user's units."""
        expected = self._expected(mean, std)
        ends = mean + std * offsets[:, None, : mean.shape[1]]
        low, high = self.transformer_.units_.decode_outcomes(ends)
        columns = {}
        for index, name in enumerate(self.transformer_.roles_.outcomes):
            columns[name] = expected[..., index]
            columns[f"{name}_low"] = low[..., index]
            columns[f"{name}_high"] = high[..., index]
        return columns

    @abstractmethod
    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None: ...

    @abstractmethod
    def _forecast(
        self, histories: Sequences, treatments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return means and deviations of shape (subjects, horizon, outcomes)."""

    @abstractmethod
    def _plan(
        self, histories: Sequences, target: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, ...]:
        """Return the treatments, followed by their `_forecast`."""

    @abstractmethod
    def _rank(
        self, histories: Sequences, candidates: np.ndarray, target: np.ndarray
    ) -> np.ndarray: ...
