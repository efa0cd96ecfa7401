"""Interventional normalizing flows (Melnychuk et al., ICML 2023): both stages."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from ctplan.nn.families import Family, Spline
from ctplan.nn.layers import masked_mean

_FAINT_DENSITY = 0.1


class Linears(nn.Module):
    """Separate linear layers, one for each entry of the inputs' first axis."""

    def __init__(self, n_copies: int, n_inputs: int, n_outputs: int, gain: float = 1):
        super().__init__()
        weight = torch.randn(n_copies, n_inputs, n_outputs) * gain / n_inputs**0.5
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(n_copies, 1, n_outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class CrossFitted(nn.Module, ABC):
    """One copy of a network for each fold, all trained at once.

    A copy trains without its own fold, and is validated and used on that fold alone.
    No row's correction then comes from a model that has seen it.
    """

    def __init__(self, n_folds: int, n_inputs: int, width: int) -> None:
        super().__init__()
        self.n_folds = n_folds
        self.encoder = Linears(n_folds, n_inputs, width)

    def forward(self, x: Tensor, arm: Tensor, y: Tensor, fold: Tensor) -> Tensor:
        own = fold == torch.arange(self.n_folds, device=fold.device)[:, None]
        return masked_mean(self.losses(self._predict(x), arm, y), own != self.training)

    def out_of_fold(self, x: Tensor, fold: Tensor) -> Tensor:
        return self._predict(x)[fold, torch.arange(len(x))]

    @abstractmethod
    def head(self, features: Tensor) -> Tensor: ...

    @abstractmethod
    def losses(self, outputs: Tensor, arm: Tensor, y: Tensor) -> Tensor: ...

    def _predict(self, x: Tensor) -> Tensor:
        x = x.expand(self.n_folds, -1, -1)
        return self.head(torch.cat([silu(self.encoder(x)), x], -1))


class Propensity(CrossFitted):
    """The logit of treatment. Trained apart, it survives a poor outcome model."""

    def __init__(self, n_folds: int, n_inputs: int, width: int) -> None:
        super().__init__(n_folds, n_inputs, width)
        self.output = Linears(n_folds, width + n_inputs, 1, gain=0)

    def head(self, features: Tensor) -> Tensor:
        return self.output(features)[..., 0]

    def losses(self, outputs: Tensor, arm: Tensor, y: Tensor) -> Tensor:
        return softplus(outputs) - arm * outputs


class Nuisance(CrossFitted):
    """The parameters of the outcome's conditional density, under both arms."""

    varies: Tensor

    def __init__(
        self,
        n_folds: int,
        n_inputs: int,
        width: int,
        family: Family,
        *,
        representation_noise: float,
        outcome_noise: float,
        shared_variance: bool,
    ) -> None:
        super().__init__(n_folds, n_inputs, width)
        self.family = family
        self.representation_noise = representation_noise
        self.outcome_noise = outcome_noise
        self.representation = Linears(n_folds, width + n_inputs, width, gain=0.5)
        self.conditioner = Linears(n_folds, width, width)
        self.output = Linears(n_folds, 2 * width, 2 * family.n_parameters, gain=0)
        self.constant = nn.Parameter(torch.zeros(n_folds, 1, 1, family.n_parameters))
        varies = torch.ones(family.n_parameters)
        if shared_variance:
            varies[-family.n_outcomes :] = 0
        self.register_buffer("varies", varies, persistent=False)

    def head(self, features: Tensor) -> Tensor:
        """Return parameters of shape (folds, rows, arms, size)."""
        encoded = self._noisy(self.representation(features), self.representation_noise)
        hidden = torch.cat([silu(self.conditioner(encoded)), encoded], -1)
        shared, contrast = self.output(hidden).chunk(2, -1)
        by_arm = torch.stack([shared - contrast, shared + contrast], -2)
        return self.constant + by_arm * self.varies

    def losses(self, outputs: Tensor, arm: Tensor, y: Tensor) -> Tensor:
        y = self._noisy(y, self.outcome_noise)
        return -self.family.log_prob(_factual(outputs, arm), y)

    def _noisy(self, values: Tensor, size: float) -> Tensor:
        return values + size * torch.randn_like(values) if self.training else values


class Recalibration(nn.Module):
    """Shrinks or stretches each arm's predictions until they fit rows out of fold.

    Noise in the predicted means would otherwise add to the spread of their mixture.
    """

    centres: Tensor
    roles: Tensor

    def __init__(self, family: Family, centres: Tensor) -> None:
        super().__init__()
        self.family = family
        self.register_buffer("centres", centres)
        self.register_buffer("roles", family.roles)
        self.slopes = nn.Parameter(torch.zeros(2, 2 * family.n_outcomes + 1))
        self.offsets = nn.Parameter(torch.zeros_like(self.slopes))

    def forward(self, parameters: Tensor, arm: Tensor, y: Tensor) -> Tensor:
        return -self.family.log_prob(_factual(self.apply_to(parameters), arm), y).mean()

    def apply_to(self, parameters: Tensor) -> Tensor:
        is_shape = self.roles == 0
        deviations = parameters - self.centres * ~is_shape
        offsets = self.offsets[:, self.roles] * ~is_shape
        return parameters + self.slopes[:, self.roles] * deviations + offsets


class Target(nn.Module):
    """One unconditional flow an arm, fitted by the bias-corrected cross-entropy."""

    def __init__(self, family: Spline) -> None:
        super().__init__()
        self.family = family
        self.flows = nn.Parameter(torch.zeros(2, family.n_parameters))

    def forward(self, points: Tensor, weights: Tensor) -> Tensor:
        """Return the loss on points of shape (batch, terms, arms, outcomes)."""
        logs = self.family.log_prob(self.flows, points)
        # A negative weight would otherwise gain without limit from emptying a tail.
        floor = (self.family.n_outcomes + 1) * math.log(_FAINT_DENSITY)
        return (
            -(weights * logs.where(weights > 0, logs.clamp(min=floor)))
            .sum((1, 2))
            .mean()
        )


def _factual(parameters: Tensor, arm: Tensor) -> Tensor:
    return parameters[..., 1, :].where(arm[:, None] == 1, parameters[..., 0, :])
