"""The baseline that ignores the target."""

from typing import ClassVar

import numpy as np
import torch
from sklearn.utils._param_validation import StrOptions

from ctplan.panel import Sequences
from ctplan.planners._base import BasePlanner
from ctplan.planners._parameters import planner_class
from ctplan.planning import Request
from ctplan.training import Constraints


@planner_class
class DummyPlanner(BasePlanner):
    """A baseline that ignores the target and forecasts no change.

    Report it beside any other planner: on some benchmarks it does surprisingly well.
    It ranks candidates by their closeness to its own plan. Constraints on treatments
    hold; corridors and support are reported but do not change the plan.

    Parameters
    ----------
    strategy : {"usual", "lowest"}, default="usual"
        Plan each subject's usual care, which is the mean dose and the commonest
        option of the last 12 steps; or the lowest dose and the first option.
    %(common)s

    Examples
    --------
    >>> from ctplan.datasets import TumorSimulator
    >>> panel = TumorSimulator(random_state=0).sample(50)
    >>> abs(DummyPlanner().fit(panel[:40]).score(panel[40:])) < 1e-4
    True
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **BasePlanner._parameter_constraints,
        "strategy": [StrOptions({"usual", "lowest"})],
    }

    _search_space: ClassVar[Constraints] = {"strategy": ["usual", "lowest"]}

    strategy: str = "usual"

    # On a log scale the mean lies above the last value, which would be a change.
    _log_deviations: ClassVar[tuple[float, ...]] = (0.0,)

    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None:
        """There is nothing to learn but what every planner does."""

    def _forecast(
        self, histories: Sequences, treatments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        last = np.nan_to_num(histories.latest(histories.values[:, : self._n_outcomes]))
        steps = np.arange(treatments.shape[1])[:, None] + 1
        spread = steps**0.5 * self.layout_.change_scales[: self._n_outcomes]
        mean, std = np.broadcast_arrays(last[:, None], spread)
        return mean, std

    def _plan(
        self, histories: Sequences, request: Request, max_surprise: float
    ) -> tuple[np.ndarray, ...]:
        plan = self._usual(histories, request.horizon) * (self.strategy == "usual")
        plan = request.feasible.repair(torch.from_numpy(plan)).numpy()
        return plan, *self._forecast(histories, plan)

    def _rank(
        self, histories: Sequences, candidates: np.ndarray, request: Request
    ) -> tuple[np.ndarray, ...]:
        plan, *_ = self._plan(histories, request, np.inf)
        # Any two different options are as far apart as the ends of a dose's range.
        gaps = np.abs(candidates - plan[:, None]).clip(max=1)
        return (-gaps.sum(axis=(2, 3), dtype=float),)
