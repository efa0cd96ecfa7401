"""How far a plan's forecast is from the target."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import torch
from torch import Tensor


class Forecaster(Protocol):
    """What planning needs of a model. Outcomes come with a standard deviation."""

    def encode(self, **tensors: Tensor) -> Any:
        """Reduce padded histories to states."""

    def rollout(self, state: Any, treatments: Tensor) -> tuple[Tensor, Tensor]:
        """Follow several plans a subject, quickly and differentiably."""

    def forecast(self, state: Any, treatments: Tensor) -> tuple[Tensor, Tensor]:
        """Forecast one plan a subject, as accurately as the model can."""


@dataclass(frozen=True)
class Miss:
    """The final outcomes' distance from the target, in standard deviations.

    Half its square is the negative log-likelihood of the target under the plan, up
    to a constant. The spread is held at that of a reference plan, so that no plan
    can gain on a distant target just by being unpredictable.
    """

    model: Forecaster
    state: Any
    wanted: Tensor
    goal: Tensor
    std: Tensor

    @classmethod
    @torch.no_grad()
    def near(
        cls,
        model: Forecaster,
        state: Any,
        target: Tensor,
        reference: Tensor,
        accurate: bool = True,
    ) -> Self:
        """Build the measure so that it agrees with the forecast of `reference`."""
        path, std = (part[:, 0] for part in model.rollout(state, reference[:, None]))
        mean, std = model.forecast(state, reference) if accurate else (path, std)
        wanted = ~target[0].isnan()
        goal = target - (mean - path)[:, -1]
        return cls(model, state, wanted, goal[:, None, wanted], std[:, -1:, wanted])

    def __call__(self, plans: Tensor) -> Tensor:
        outcomes, _ = self.model.rollout(self.state, plans)
        return (outcomes[:, :, -1, self.wanted].double() - self.goal) / self.std

    def loss(self, plans: Tensor) -> Tensor:
        return self(plans).square().sum(-1) / 2
