"""The API that every planner shares: the user's tables in, and tables out."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from ctplan.metrics import Diagnostics
from ctplan.panel import Panel, Sequences, read_treatments
from ctplan.planners._backtest import Backtest
from ctplan.planners._cohorts import in_blocks
from ctplan.planners._fitting import PanelEstimator
from ctplan.planning import NO_TARGET, Forecast, Plan, Request, report, usual_care

_MIN_SUPPORT = 1e-4
_UNFITTED = "This %(name)s is not fitted yet. Call fit with a Panel first."


class BasePlanner(PanelEstimator):
    """The methods of every planner.

    A subclass works on scaled sequences, and never sees a table.
    """

    def plan(
        self,
        history: Panel | pd.DataFrame,
        target: Any,
        horizon: int,
        *,
        constraints: Any = (),
        prefer: str | Mapping[Hashable, float] = "usual",
        min_support: float = _MIN_SUPPORT,
        coverage: float = 0.9,
    ) -> Plan:
        """Find, for each subject, the treatments that reach a target.

        A target that is out of reach gives the nearest plan, with ``reachable`` false.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Each subject's record so far. Its last row is the origin.
        target : float, pandas.Series, array-like, Range, At, Hold or dict
            The outcome wanted after `horizon` steps: one number, a Series indexed by
            subject, an array in the order of ``history.subjects``, or a range. With
            several outcomes, a dict of these by name; those left out are free.
        horizon : int
            The number of steps to plan, at most ``max_horizon``.
        constraints : list, default=()
            Objects from :mod:`ctplan.constraints`.
        prefer : {"usual", "cheapest"} or dict, default="usual"
            Which of several equally good plans to take: the nearest to usual care, or
            the cheapest. A dict gives the price of a unit of each treatment; without
            one, every treatment's whole range costs the same.
        min_support : float, default=0.0001
            The least ``support`` that a plan may have. The default bars only what is
            more unusual than all held-out care; 0 allows any extrapolation.
        coverage : float, default=0.9
            The probability that an interval holds its outcome.

        Returns
        -------
        Plan
        """
        panel, sequences = self._read_history(history)
        self._check_horizon(horizon)
        if not 0 <= min_support < 1:
            raise ValueError(f"min_support must be from 0 to 1, got {min_support!r}.")
        transformer = self.transformer_
        request = Request.read(transformer, panel, horizon, target, constraints, prefer)
        floor = self.support_.floor(min_support, horizon)
        codes, mean, std, support = self._in_blocks(
            partial(self._plan_with_support, floor.max_surprise),
            sequences,
            request.scaled(transformer),
        )
        treatments, forecast = request.feasible.decode(codes), self._in_units(mean, std)
        return report(panel, request, treatments, forecast, support, floor, coverage)

    def evaluate(
        self,
        history: Panel | pd.DataFrame,
        treatments: pd.DataFrame | ArrayLike | None = None,
        target: Any = None,
        *,
        coverage: float = 0.9,
    ) -> Plan:
        """Report on given treatments as :meth:`plan` does on its own: a what-if.

        Parameters
        ----------
        history, treatments, coverage
            As in :meth:`predict`.
        target : optional
            As in :meth:`plan`.

        Returns
        -------
        Plan
        """
        panel, sequences, codes = self._read_plan(history, treatments)
        target = NO_TARGET if target is None else target
        request = Request.read(self.transformer_, panel, codes.shape[1], target)
        given = self.transformer_.units_.decode_treatments(codes)
        forecast = self._predict(sequences, codes)
        support = self.support_.of(sequences, codes)
        floor = self.support_.floor(_MIN_SUPPORT, request.horizon)
        return report(panel, request, given, forecast, support, floor, coverage)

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
        panel, sequences, codes = self._read_plan(history, treatments)
        return self._predict(sequences, codes).table(panel, coverage)

    def sample(
        self,
        history: Panel | pd.DataFrame,
        treatments: pd.DataFrame | ArrayLike | None = None,
        n_samples: int = 100,
        *,
        random_state: Any = 0,
    ) -> pd.DataFrame:
        """Draw whole trajectories of the outcomes under given treatments.

        Parameters
        ----------
        history, treatments
            As in :meth:`predict`.
        n_samples : int, default=100
            Trajectories for each subject.
        random_state : int, default=0
            Seeds the draws, which all subjects share.

        Returns
        -------
        pandas.DataFrame
            A row for each subject, ``sample`` and step ahead.
        """
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        panel, sequences, codes = self._read_plan(history, treatments)
        forecast = self._predict(sequences, codes)
        return forecast.samples(panel, n_samples, np.random.default_rng(random_state))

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
        request = Request.read(self.transformer_, panel, codes.shape[-2], target)
        candidates = codes if codes.ndim == 4 else codes[:, None]
        scaled = request.scaled(self.transformer_)
        return self._in_blocks(self._rank, sequences, candidates, scaled)[0]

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
        return self._backtest(X).skill()

    def diagnose(
        self, X: Panel | pd.DataFrame, *, coverage: float = 0.9
    ) -> Diagnostics:
        """Check the planner against real records, without a simulator.

        Parameters
        ----------
        X : Panel or pandas.DataFrame
            Whole records, of subjects that `fit` has not seen.
        coverage : float, default=0.9
            The stated coverage of the intervals to check.

        Returns
        -------
        ctplan.metrics.Diagnostics
            A backtest, interval coverage, the natural course and treatment overlap,
            as tables. Its ``plot`` method draws them.
        """
        return self._backtest(X).diagnose(self.support_, coverage)

    def _read_records(self, records: Panel | pd.DataFrame) -> tuple[Panel, Sequences]:
        check_is_fitted(self, msg=_UNFITTED)
        panel = self.transformer_.as_panel(records)
        return panel, self.transformer_.transform(panel)

    def _read_history(self, history: Panel | pd.DataFrame) -> tuple[Panel, Sequences]:
        panel, sequences = self._read_records(history)
        self.support_.warn_of_wild_readings(panel, sequences)
        return panel, sequences

    def _read_treatments(self, history: Panel, treatments: Any) -> np.ndarray:
        given = read_treatments(history, self.transformer_.grid_, treatments)
        self._check_horizon(given.shape[-2])
        return self.transformer_.units_.encode_treatments(history, given)

    def _read_plan(
        self, history: Any, treatments: Any
    ) -> tuple[Panel, Sequences, np.ndarray]:
        panel, sequences = self._read_history(history)
        if treatments is None:
            self._check_horizon(horizon := self.layout_.max_horizon)
            return panel, sequences, self._usual(sequences, horizon)
        codes = self._read_treatments(panel, treatments)
        if codes.ndim != 3:
            raise ValueError(
                "Expected one plan for each subject, but got several candidates. Pass "
                "one at a time, or rank them with score_plans."
            )
        return panel, sequences, codes

    def _check_horizon(self, horizon: int) -> None:
        limit = self.layout_.max_horizon
        if not isinstance(horizon, Integral) or not 1 <= horizon <= limit:
            raise ValueError(
                f"The horizon must be a whole number from 1 to {limit}, got "
                f"{horizon!r}. To look further ahead, fit with a larger max_horizon."
            )

    def _usual(self, histories: Sequences, horizon: int) -> np.ndarray:
        n_options = self.transformer_.units_.n_options
        usual = usual_care(histories, n_options, self.cohort_care_)
        return np.repeat(usual[:, None], horizon, axis=1)

    def _in_units(self, mean: np.ndarray, std: np.ndarray) -> Forecast:
        expected = self.transformer_.units_.decode_outcomes(
            mean, std.clip(max=self.max_std_)
        )
        return Forecast(self.transformer_, self.calibration_, mean, std, expected)

    def _backtest(self, X: Panel | pd.DataFrame) -> Backtest:
        panel, sequences = self._read_records(X)
        horizon = self.layout_.max_horizon
        return Backtest(panel, sequences, self.transformer_, horizon, self._predict)

    def _predict(self, histories: Sequences, treatments: np.ndarray) -> Forecast:
        return self._in_units(*self._in_blocks(self._forecast, histories, treatments))

    def _plan_with_support(
        self, max_surprise: float, histories: Sequences, request: Request
    ) -> tuple[np.ndarray, ...]:
        found = self._plan(histories, request, max_surprise)
        return *found, self.support_.of(histories, found[0])

    def _in_blocks(
        self, function: Callable[..., Any], histories: Sequences, *by_subject: Any
    ) -> tuple[np.ndarray, ...]:
        return in_blocks(
            function, histories, *by_subject, n_jobs=self.n_jobs, verbose=self.verbose
        )

    @abstractmethod
    def _plan(
        self, histories: Sequences, request: Request, max_surprise: float
    ) -> tuple[np.ndarray, ...]:
        """Return the treatments, followed by their `_forecast`."""

    @abstractmethod
    def _rank(
        self, histories: Sequences, candidates: np.ndarray, request: Request
    ) -> tuple[np.ndarray, ...]:
        """Return one array, of the candidates' scores."""
