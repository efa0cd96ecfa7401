"""The VCIP planner."""

from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval, StrOptions
from torch import Tensor

from ctplan.nn.layout import Layout
from ctplan.nn.vcip import VCIP
from ctplan.panel import PanelTransformer
from ctplan.planners._base import COUNT, Constraints
from ctplan.planners._neural import NON_NEGATIVE, NeuralPlanner
from ctplan.planning import Loss, descend


class VCIPPlanner(NeuralPlanner):
    """Variational counterfactual intervention planning."""

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralPlanner._parameter_constraints,
        "n_effects": [Interval(Integral, 0, None, closed="left")],
        "n_paths": [COUNT],
        "adjustment": [NON_NEGATIVE],
        "step_likelihood": ["boolean"],
        "objective": [StrOptions({"g-formula", "elbo"})],
    }

    def __init__(
        self,
        *,
        n_effects: int = 4,
        n_paths: int = 32,
        adjustment: float = 1.0,
        step_likelihood: bool = True,
        objective: str = "g-formula",
        hidden_size: int = 32,
        max_horizon: int = 12,
        max_epochs: int = 100,
        batch_size: int | str = "auto",
        learning_rate: float = 0.01,
        weight_decay: float = 0.05,
        patience: int = 30,
        validation_fraction: float = 0.1,
        transformer: PanelTransformer | None = None,
        device: str = "cpu",
        verbose: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_effects = n_effects
        self.n_paths = n_paths
        self.adjustment = adjustment
        self.step_likelihood = step_likelihood
        self.objective = objective
        self.hidden_size = hidden_size
        self.max_horizon = max_horizon
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.transformer = transformer
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def _build(self, layout: Layout) -> VCIP:
        return VCIP(
            layout,
            int(self.hidden_size),
            self.n_effects,
            self.n_paths,
            self.adjustment,
            self.step_likelihood,
        )

    def _search(self, state: Any, target: Tensor, usual: Tensor) -> Tensor:
        if self.objective != "elbo":
            return super()._search(state, target, usual)
        n_options = self.transformer_.units_.n_options
        return descend(self._loss(state, target, usual), usual, n_options)

    def _loss(self, state: Any, target: Tensor, usual: Tensor) -> Loss:
        if self.objective != "elbo":
            return super()._loss(state, target, usual)
        return lambda plans: self.model_.negative_elbo(state, plans, target.float())
