"""Adversarial losses that remove the coming treatment from a representation."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ctplan.nn.layers import frozen, masked_mean
from ctplan.nn.layout import Batch, Layout
from ctplan.nn.policy import Policy


def ramp(progress: float) -> float:
    """Rise from 0 to 1 over training, so that the adversary gets a head start."""
    return 2 / (1 + math.exp(-10 * progress)) - 1


def shuffle_among(values: Tensor, mask: Tensor) -> Tensor:
    """Permute the rows of `values` that `mask` marks, so that no padding comes in."""
    rows, shuffled = values[mask], values.clone()
    shuffled[mask] = rows[torch.randperm(len(rows))]
    return shuffled


class ReverseGradient(torch.autograd.Function):
    """The identity, whose gradient is multiplied by minus a weight."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: float) -> Tensor:
        ctx.weight = weight
        return inputs.view_as(inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return -ctx.weight * gradients[0], None


class Adversary(nn.Module):
    """A treatment head, with the loss by which a representation defeats it."""

    def __init__(self, layout: Layout, width: int, kind: str, weight: float) -> None:
        super().__init__()
        self.kind, self.weight = kind, weight
        self.policy = Policy(width, width, layout.n_options)

    def forward(self, summary: Tensor, batch: Batch, progress: float) -> Tensor | float:
        if not (self.training and self.weight):
            return 0.0
        treatments, known = batch.treatments[:, 1:], batch.known[:, 1:]
        weight = self.weight * ramp(progress)
        if self.kind == "reversal":
            summary = ReverseGradient.apply(summary, weight)
            return -masked_mean(self.policy(treatments, summary), known)
        fit = -masked_mean(self.policy(treatments, summary.detach()), known)
        with frozen(self.policy):
            confusion = self.policy(self._uninformative(treatments, known), summary)
        return fit - weight * masked_mean(confusion, known)

    def _uninformative(self, treatments: Tensor, known: Tensor) -> Tensor:
        """Draw options uniformly, and doses from their distribution over the batch."""
        counts = treatments.new_tensor(self.policy.n_options)
        uniform = (torch.rand_like(treatments) * counts).floor()
        return uniform.where(counts > 0, shuffle_among(treatments, known.all(-1)))
