"""The VCIP planner."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval, StrOptions
from torch import Tensor

from ctplan.nn.layout import Layout
from ctplan.nn.vcip import VCIP
from ctplan.planners._neural import NeuralPlanner
from ctplan.planners._parameters import planner_class
from ctplan.planning import Loss, Problem, descend
from ctplan.training import COUNT, NON_NEGATIVE, Constraints


@planner_class
class VCIPPlanner(NeuralPlanner):
    """Variational counterfactual intervention planning (Wang et al., ICML 2025).

    Learns how every outcome and covariate changes from one step to the next, and how
    each subject differs from the rest. A plan starts from the subject's usual care
    and moves until the target is likeliest. See :doc:`/methods/vcip`.

    Parameters
    ----------
    head_size : int, default=64
        The width of the layers that forecast a step from the summary.
    inference_size : int, default=16
        The width of the inference model and of the treatment models.
    n_effects : int, default=4
        The number of latent ways in which a subject can differ, for each variable.
    n_paths : int, default=32
        The number of simulated futures behind a forecast.
    adjustment : float, default=1.0
        The weight λ of the treatment term in the paper's Eq. 19.
    step_likelihood : bool, default=True
        Fit the dynamics to the readings at every step. False trains on Eq. 19 alone,
        as the paper does, which can get the sign of an effect wrong under feedback.
    objective : {"g-formula", "elbo"}, default="g-formula"
        Plan and rank on the generative model (Eq. 7), or on the bound (Eq. 19) as the
        paper's Algorithm 1 does. It can be changed after fitting.
    %(neural)s

    Attributes
    ----------
    %(neural_attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralPlanner._parameter_constraints,
        "head_size": [COUNT],
        "inference_size": [COUNT],
        "n_effects": [Interval(Integral, 0, None, closed="left")],
        "n_paths": [COUNT],
        "adjustment": [NON_NEGATIVE],
        "step_likelihood": ["boolean"],
        "objective": [StrOptions({"g-formula", "elbo"})],
    }
    _search_space: ClassVar[Constraints] = {
        **NeuralPlanner._search_space,
        "hidden_size": [8, 12, 16, 32, 64],
        "head_size": [8, 12, 16, 32, 64],
        "inference_size": [8, 12, 16, 32],
        "n_effects": [0, 4, 8],
        "batch_size": ["auto", 128, 256, 512, 1024],
        "max_epochs": ["auto", 100],
    }

    head_size: int = 64
    inference_size: int = 16
    n_effects: int = 4
    n_paths: int = 32
    adjustment: float = 1.0
    step_likelihood: bool = True
    objective: str = "g-formula"

    _updates: ClassVar[int] = 2600

    def _build(self, layout: Layout) -> VCIP:
        return VCIP(
            layout,
            hidden_size=int(self.hidden_size),
            head_size=int(self.head_size),
            inference_size=int(self.inference_size),
            n_effects=self.n_effects,
            n_paths=self.n_paths,
            adjustment=self.adjustment,
            step_likelihood=self.step_likelihood,
            dropout=self.dropout,
        )

    @property
    def _doubt(self) -> Callable[[Any, Tensor], Tensor] | None:
        return self.model_.doubt if self.model_.head.n_effects else None

    def _search(self, problem: Problem) -> Tensor:
        if self.objective != "elbo":
            return super()._search(problem)
        if problem.request.corridors or problem.request.prices is not None:
            raise ValueError(
                "The ELBO cannot keep a Corridor or prefer cheap plans. Use "
                "objective='g-formula'."
            )
        return descend(problem, self._loss(problem))

    def _loss(self, problem: Problem) -> Loss:
        if self.objective != "elbo":
            return super()._loss(problem)
        target = problem.tensor(problem.request.target.last_points()).float()
        return lambda plans: self.model_.negative_elbo(problem.state, plans, target)
