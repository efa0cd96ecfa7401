"""The metrics as scorers, for scikit-learn's model selection."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ctplan.metrics._candidates import paper_candidates, usual_care_candidates
from ctplan.metrics._scores import grp_score, rcs_score, target_distance
from ctplan.metrics._windows import Windows, draw_windows
from ctplan.panel import Panel, check_panel

_N_DRAWS = 40


@dataclass(frozen=True)
class _Scorer:
    """Windows and candidates depend on the panel and the seed, never on the planner."""

    metric: Callable[["_Scorer", Any, Windows, Panel], float]
    horizon: int
    random_state: int
    rivals: str = "usual"
    simulator: Any = None

    def __post_init__(self) -> None:
        if self.rivals not in ("usual", "paper"):
            raise ValueError(f"rivals must be 'usual' or 'paper', got {self.rivals!r}.")

    def __call__(self, estimator: Any, X: Panel, y: None = None) -> float:
        panel = check_panel(X)
        while isinstance(estimator, Pipeline):
            panel = estimator[:-1].transform(panel) if len(estimator) > 1 else panel
            estimator = estimator[-1]
        if self.simulator is not None:
            _check_still_simulated(X, panel)
        # A planner needs some history to tell subjects apart.
        min_history = max(int(np.median(panel.n_rows) - self.horizon) // 3, 1)
        (windows,) = draw_windows(
            panel, self.horizon, min_history=min_history, random_state=self.random_state
        )
        return self.metric(self, estimator, windows, panel)

    def __repr__(self) -> str:
        return f"make{self.metric.__name__}_scorer(horizon={self.horizon})"

    def candidates(self, windows: Windows, panel: Panel) -> np.ndarray:
        if self.rivals == "paper":
            return paper_candidates(windows.treatments, random_state=self.random_state)
        return usual_care_candidates(windows, panel)


def make_grp_scorer(
    horizon: int, *, rivals: str = "usual", random_state: int = 0
) -> Callable[..., float]:
    """Score by how high the real treatments rank, with the real outcome as the target.

    This needs no simulator. Each subject gives one window, after the first third of a
    typical record.

    Parameters
    ----------
    horizon : int
        The number of steps in a window.
    rivals : {"usual", "paper"}, default="usual"
        :func:`usual_care_candidates`, against which ignoring the target scores 0.5, or
        :func:`paper_candidates`.
    random_state : int, default=0
        Seeds the windows and candidates, which are the same for every planner.

    Returns
    -------
    callable
        A scorer, for the ``scoring`` parameter of ``GridSearchCV`` and the like.

    Examples
    --------
    >>> from ctplan import DummyPlanner
    >>> from ctplan.datasets import FeedbackSimulator
    >>> simulator = FeedbackSimulator(random_state=0)
    >>> planner = DummyPlanner(random_state=0).fit(simulator.sample(20))
    >>> round(make_grp_scorer(3)(planner, simulator.sample(300)), 1)
    0.5
    """
    return _Scorer(_grp, horizon, random_state, rivals)


def make_rcs_scorer(
    simulator: Any, horizon: int, *, rivals: str = "usual", random_state: int = 0
) -> Callable[..., float]:
    """Score by the correlation of a planner's ranking with the true one.

    Parameters
    ----------
    simulator : ctplan.datasets.Simulator
        The one that sampled the panel.
    horizon, rivals, random_state
        As in :func:`make_grp_scorer`.

    Returns
    -------
    callable
        A scorer.

    Examples
    --------
    >>> from ctplan import DummyPlanner
    >>> from ctplan.datasets import FeedbackSimulator
    >>> simulator = FeedbackSimulator(random_state=0)
    >>> planner = DummyPlanner(random_state=0).fit(simulator.sample(20))
    >>> make_rcs_scorer(simulator, 3)(planner, simulator.sample(100)) < 0.5
    True
    """
    return _Scorer(_rcs, horizon, random_state, rivals, simulator)


def make_target_distance_scorer(
    simulator: Any, horizon: int, *, random_state: int = 0
) -> Callable[..., float]:
    """Score by the true distance of plans from real outcomes, negated.

    Parameters
    ----------
    simulator : ctplan.datasets.Simulator
        The one that sampled the panel.
    horizon, random_state
        As in :func:`make_grp_scorer`.

    Returns
    -------
    callable
        A scorer.

    Examples
    --------
    >>> from ctplan import DummyPlanner
    >>> from ctplan.datasets import FeedbackSimulator
    >>> simulator = FeedbackSimulator(random_state=0)
    >>> planner = DummyPlanner(random_state=0).fit(simulator.sample(20))
    >>> make_target_distance_scorer(simulator, 3)(planner, simulator.sample(100)) < 0
    True
    """
    return _Scorer(_target_distance, horizon, random_state, simulator=simulator)


def _grp(scorer: _Scorer, planner: Any, windows: Windows, panel: Panel) -> float:
    candidates = scorer.candidates(windows, panel)
    return grp_score(planner.score_plans(windows.history, candidates, windows.target))


def _rcs(scorer: _Scorer, planner: Any, windows: Windows, panel: Panel) -> float:
    (history, _, target), candidates = windows, scorer.candidates(windows, panel)
    distances = _distances(scorer.simulator.outcomes(history, candidates), windows)
    return rcs_score(planner.score_plans(history, candidates, target), distances)


def _target_distance(
    scorer: _Scorer, planner: Any, windows: Windows, panel: Panel
) -> float:
    plan = planner.plan(windows.history, windows.target, scorer.horizon)
    reached = scorer.simulator.outcomes(
        windows.history,
        plan.treatments,
        n_draws=_N_DRAWS,
        random_state=scorer.random_state,
    )
    return -target_distance(_distances(reached, windows), 0)


def _distances(outcomes: np.ndarray, windows: Windows) -> np.ndarray:
    """Euclidean distances from the target, which has one outcome or several."""
    misses = np.atleast_3d(outcomes) - windows.target.to_numpy()[:, None]
    return np.linalg.norm(misses, axis=-1)


def _check_still_simulated(original: Panel, transformed: Panel) -> None:
    roles = original.roles
    columns = [*roles.subject, roles.time, *roles.treatments, *roles.outcomes]
    if not transformed.table.reindex(columns=columns).equals(original.table[columns]):
        raise ValueError(
            "The pipeline changes the rows, treatments or outcomes, so the simulator "
            "cannot judge its plans. Use make_grp_scorer, or change only other columns."
        )
