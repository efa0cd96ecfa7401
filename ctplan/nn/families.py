"""Families of densities, each a pure function of a vector of free parameters.

Parameters have shape (..., n_parameters), and outcomes (..., n_outcomes). Zeros give
about a standard normal.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.special import ndtr, ndtri
from zuko.transforms import MonotonicRQSTransform

_BOUND = 4.0
# zuko's default has changed between releases, and saved parameters depend on it.
_MIN_SLOPE = 1e-3
_KNOTS = (-1.0, 0.0, 1.0)


@dataclass(frozen=True)
class Family(ABC):
    n_outcomes: int
    size: int
    """The number of bins or components."""

    @property
    @abstractmethod
    def n_parameters(self) -> int: ...

    @property
    @abstractmethod
    def roles(self) -> Tensor:
        """For each parameter: 0 if it shapes, then 1 shifts and 2 scales each outcome.

        A second outcome's are 3 and 4.
        """

    @abstractmethod
    def log_prob(self, parameters: Tensor, y: Tensor) -> Tensor: ...

    @abstractmethod
    def cdf(self, parameters: Tensor, y: Tensor) -> Tensor:
        """Return the distribution function of the first outcome."""

    @abstractmethod
    def draw(self, parameters: Tensor, uniform: Tensor) -> Tensor:
        """Turn uniform draws, one more than there are outcomes, into outcomes."""


class Spline(Family):
    """A normal variable put through a monotone spline, then shifted and scaled.

    Past the spline the tails are log-normal, or one outlier could own the likelihood.
    A second outcome's parameters are a smooth function of the first's normal score.
    """

    @property
    def n_parameters(self) -> int:
        return (3 * self.size + 1) * (1 + (self.n_outcomes - 1) * (len(_KNOTS) + 2))

    @property
    def roles(self) -> Tensor:
        roles = torch.zeros(self.n_parameters, dtype=torch.long)
        blocks = roles.view(-1, 3 * self.size + 1)
        blocks[: self.n_outcomes, :2] = (
            torch.arange(2 * self.n_outcomes).view(-1, 2) + 1
        )
        return roles

    def log_prob(self, parameters: Tensor, y: Tensor) -> Tensor:
        score, total = None, torch.zeros(())
        for values in y.unbind(-1):
            score, log_slope = self._to_normal(parameters, values, score)
            total = total + log_slope + _log_normal(score)
        return total

    def cdf(self, parameters: Tensor, y: Tensor) -> Tensor:
        return ndtr(self._to_normal(parameters, y[..., 0], None)[0])

    def draw(self, parameters: Tensor, uniform: Tensor) -> Tensor:
        columns, earlier = [], None
        for score in ndtri(uniform[..., :-1]).unbind(-1):
            shift, log_scale, spline = self._parts(parameters, earlier)
            inside = score.clamp(-_BOUND, _BOUND)
            standard = spline.inv(inside) + (score - inside).sinh()
            columns.append(shift + log_scale.exp() * standard)
            earlier = score
        return torch.stack(columns, -1)

    def _to_normal(
        self, parameters: Tensor, values: Tensor, earlier: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        shift, log_scale, spline = self._parts(parameters, earlier)
        standard = (values - shift) / log_scale.exp()
        beyond = standard - standard.clamp(-_BOUND, _BOUND)
        score, log_slope = spline.call_and_ladj(standard - beyond + beyond.asinh())
        return score, log_slope - log_scale - beyond.square().log1p() / 2

    def _parts(
        self, parameters: Tensor, earlier: Tensor | None
    ) -> tuple[Tensor, Tensor, MonotonicRQSTransform]:
        blocks = parameters.unflatten(-1, (-1, 3 * self.size + 1))
        own = blocks[..., 0, :]
        if earlier is not None:
            score = earlier.clamp(-_BOUND, _BOUND)[..., None]
            bends = (score - score.new_tensor(_KNOTS)).tanh() / 2
            basis = torch.cat([torch.ones_like(score), score / 2, bends], -1)
            own = (basis[..., None] * blocks[..., 1:, :]).sum(-2)
        shape = own[..., 2:].split(self.size, -1)
        return (
            own[..., 0],
            _bounded(own[..., 1]),
            MonotonicRQSTransform(*shape, _BOUND, _MIN_SLOPE),
        )


class Mixture(Family):
    """A mixture of normal densities, each with independent outcomes."""

    @property
    def n_parameters(self) -> int:
        return self.size * (2 * self.n_outcomes + 1)

    @property
    def roles(self) -> Tensor:
        shifts = 2 * torch.arange(self.n_outcomes) + 1
        return torch.cat([shifts.new_zeros(1), shifts, shifts + 1]).repeat(self.size)

    def log_prob(self, parameters: Tensor, y: Tensor) -> Tensor:
        log_weights, means, log_scales = self.parts(parameters)
        scores = (y[..., None, :] - means) / log_scales.exp()
        return (log_weights + (_log_normal(scores) - log_scales).sum(-1)).logsumexp(-1)

    def cdf(self, parameters: Tensor, y: Tensor) -> Tensor:
        log_weights, means, log_scales = self.parts(parameters)
        scores = (y[..., None, :] - means) / log_scales.exp()
        return (log_weights.exp() * ndtr(scores[..., 0])).sum(-1)

    def draw(self, parameters: Tensor, uniform: Tensor) -> Tensor:
        log_weights, means, log_scales = self.parts(parameters)
        chosen = (log_weights.exp().cumsum(-1)[..., :-1] < uniform[..., -1:]).sum(-1)
        values = means + log_scales.exp() * ndtri(uniform[..., None, :-1])
        return values.take_along_dim(chosen[..., None, None], -2).squeeze(-2)

    def parts(self, parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the components' log-weights, means and log-deviations."""
        logits, means, log_scales = parameters.unflatten(-1, (self.size, -1)).split(
            [1, self.n_outcomes, self.n_outcomes], -1
        )
        # Components that start alike would stay alike.
        apart = (torch.arange(self.size).to(means) - (self.size - 1) / 2) / self.size
        return (
            logits[..., 0].log_softmax(-1),
            means + apart[:, None],
            _bounded(log_scales),
        )


def _log_normal(scores: Tensor) -> Tensor:
    return -(scores.square() + math.log(2 * math.pi)) / 2


def _bounded(log_scales: Tensor) -> Tensor:
    return 5 * (log_scales / 5).tanh()
