"""Augmented pseudo-invertible decoders (Melnychuk et al., NeurIPS 2023), on ranks.

An outcome is known by its rank in its arm. A decoder maps the rank and an added
uniform variable to noise in the unit square, and back. Every block keeps areas, so
uniform noise gives uniform ranks whatever the weights: no bound can gain by
distorting the outcomes' distribution.

Points have shape (decoders, points, 2).
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.special import ndtr, ndtri

_N_WAVES = 3
_CONTRACTION = 0.7
_NEWTON_STEPS = 2
_EDGE = 1e-4
_GRID_SIZES = (24, 5, 14)


class Decoders(nn.Module):
    """Many decoders at once, each a turn followed by residual blocks."""

    frequencies: Tensor

    def __init__(self, angles: Tensor, n_blocks: int) -> None:
        super().__init__()
        self.angles = nn.Parameter(angles)
        self.weights = nn.Parameter(
            torch.zeros(n_blocks, len(angles), _N_WAVES, _N_WAVES)
        )
        frequencies = math.pi * torch.arange(1.0, _N_WAVES + 1)
        self.register_buffer("frequencies", frequencies[:, None], persistent=False)

    def to_noise(self, points: Tensor) -> Tensor:
        """The pseudo-inverse: at one rank, the added variable traces its level set."""
        first, second = _turn(points, self.angles)
        for weights in self._contractions().unbind():
            first, second = self._block(first, second, weights)
        return torch.stack([first, second], -1)

    def to_ranks(self, noise: Tensor) -> Tensor:
        """The structural function, which discards the added variable."""
        first, second = noise.unbind(-1)
        for weights in self._contractions().flip(0).unbind():
            second, first = self._block(second, first, weights.mT)
        return _turn(torch.stack([first, second], -1), -self.angles)[0]

    def _contractions(self) -> Tensor:
        size = self.weights.abs().sum((-1, -2), keepdim=True)
        return self.weights * (_CONTRACTION / size.clamp(min=_CONTRACTION))

    def _block(self, w: Tensor, v: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Solve w = u + ∂H/∂v for u, and return it with v + ∂H/∂u.

        H is a sum of products of sines in u and v. A map with such a generating
        function keeps areas, and swapping the coordinates inverts it.
        """
        frequencies = self.frequencies
        phases = frequencies * v[:, None]
        slopes = weights @ phases.cos()
        heights = slopes / frequencies
        u = w.detach()
        # Only the last step needs gradients: at the root they are exact.
        for step in range(_NEWTON_STEPS + 1):
            waves = frequencies * u[:, None]
            with torch.no_grad():
                derivative = 1 + (slopes * waves.cos()).sum(1)
            with torch.set_grad_enabled(
                torch.is_grad_enabled() and step == _NEWTON_STEPS
            ):
                excess = u + (heights * waves.sin()).sum(1) - w
                u = (u - excess / derivative).clamp(0, 1)
        shifts = (weights @ (phases.sin() / frequencies)) * (
            frequencies * u[:, None]
        ).cos()
        return u, v + shifts.sum(1)


def _turn(points: Tensor, angles: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate the points' normal scores, which keeps them uniform."""
    x, y = ndtri(points.clamp(_EDGE, 1 - _EDGE)).unbind(-1)
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]
    return ndtr(cos * x - sin * y), ndtr(sin * x + cos * y)


def lines(ranks: Tensor, positions: Tensor) -> Tensor:
    """Pair ranks of shape (decoders, lines) with positions along each line."""
    pairs = torch.broadcast_tensors(ranks[..., None], positions)
    return torch.stack(pairs, -1).flatten(1, 2)


def midpoints(size: int) -> Tensor:
    return (torch.arange(size) + 0.5) / size


def curvature(curves: Tensor) -> Tensor:
    """Return half the turn per unit of length, for curves of shape (..., points, 2)."""
    steps = curves.diff(dim=-2)
    (x0, y0), (x1, y1) = steps[..., :-1, :].unbind(-1), steps[..., 1:, :].unbind(-1)
    turns = torch.atan2(x0 * y1 - y0 * x1, x0 * x1 + y0 * y1 + 1e-12).abs()
    lengths = steps.norm(dim=-1)
    return turns.sum(-1) / (lengths[..., 1:] + lengths[..., :-1]).sum(-1).clamp(
        min=1e-6
    )


def quantiles_at(quantiles: Tensor, ranks: Tensor) -> Tensor:
    """Interpolate each row of evenly spaced quantiles at that row of ranks."""
    position = ranks * (quantiles.shape[1] - 1)
    below = position.long().clamp(max=quantiles.shape[1] - 2)
    low, high = quantiles.gather(1, below), quantiles.gather(1, below + 1)
    return low.lerp(high, position - below)


class Pairs(nn.Module):
    """Structural models: a factual and a counterfactual decoder that share noise."""

    quantiles: Tensor

    def __init__(self, angles: Tensor, n_blocks: int, quantiles: Tensor) -> None:
        super().__init__()
        self.factual = Decoders(torch.zeros_like(angles), n_blocks)
        self.counterfactual = Decoders(angles, n_blocks)
        self.register_buffer("quantiles", quantiles)

    def means(self, ranks: Tensor, positions: Tensor) -> Tensor:
        """Abduce, act and predict, for factual ranks of shape (models, queries)."""
        outcomes = self.outcomes(self.factual.to_noise(lines(ranks, positions)))
        return outcomes.unflatten(1, (-1, len(positions))).mean(-1)

    def outcomes(self, noise: Tensor) -> Tensor:
        return quantiles_at(self.quantiles, self.counterfactual.to_ranks(noise))

    def curvatures(self, levels: Tensor, positions: Tensor) -> Tensor:
        """Average the curvature of both arms' level sets at some ranks."""
        points = lines(levels.expand(len(self.quantiles), -1), positions)
        curves = torch.cat(
            [arm.to_noise(points) for arm in (self.factual, self.counterfactual)], 1
        )
        return curvature(curves.unflatten(1, (-1, len(positions)))).mean(-1)


class BoundSearch(nn.Module):
    """Push each model's answer at its own rank up or down, against its curvature."""

    curvature_weight = 1.0
    ranks: Tensor
    signs: Tensor

    def __init__(self, models: Pairs, ranks: Tensor, signs: Tensor) -> None:
        super().__init__()
        self.models = models
        self.register_buffer("ranks", ranks[:, None])
        self.register_buffer("signs", signs)

    def forward(self, jitter: Tensor) -> Tensor:
        """Return the objective, on grids that are shifted by up to half a cell."""
        along_query, levels, along_curve = (
            midpoints(size).to(shift) + shift / size
            for size, shift in zip(_GRID_SIZES, jitter[0], strict=True)
        )
        means = self.models.means(self.ranks, along_query)[:, 0]
        bends = self.models.curvatures(levels, along_curve)
        return (penalty(bends, self.curvature_weight) - self.signs * means).sum()


def penalty(curvatures: Any, weight: Any) -> Any:
    """What curvature costs, in deviations of the outcome."""
    return weight * curvatures**2 / 2
