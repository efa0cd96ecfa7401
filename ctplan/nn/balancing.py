"""Adversarial losses that remove the coming treatment from a representation."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ctplan.nn.layers import Perceptron, frozen
from ctplan.nn.layout import Batch, Layout

_QUARTILES = (0.25, 0.5, 0.75)


def ramp(progress: float) -> float:
    """Rise from 0 to 1 over training, so that the adversary gets a head start."""
    return 2 / (1 + math.exp(-10 * progress)) - 1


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
    """A treatment classifier, with the loss by which a representation defeats it.

    A dose is classed by its quartile. A density would let the representation gain
    without bound by misleading it.
    """

    def __init__(self, layout: Layout, width: int, kind: str, weight: float) -> None:
        super().__init__()
        self.kind, self.weight, self.n_options = kind, weight, layout.n_options
        self.sizes = [count or len(_QUARTILES) + 1 for count in layout.n_options]
        self.classifier = Perceptron(width, width, sum(self.sizes))

    def forward(self, summary: Tensor, batch: Batch, progress: float) -> Tensor | float:
        known = batch.known[:, 1:].all(-1)
        if not (self.training and self.weight and known.any()):
            return 0.0
        weight, summary = self.weight * ramp(progress), summary[known]
        labels = [
            given.long() if count else _quartile(given)
            for given, count in zip(
                batch.treatments[:, 1:][known].T, self.n_options, strict=True
            )
        ]
        if self.kind == "reversal":
            return self._cross_entropy(ReverseGradient.apply(summary, weight), labels)
        with frozen(self.classifier):
            against_uniform = [-logs.mean() for logs in self._log_chances(summary)]
        confusion = torch.stack(against_uniform).mean()
        return self._cross_entropy(summary.detach(), labels) + weight * confusion

    def _log_chances(self, summary: Tensor) -> list[Tensor]:
        return [
            part.log_softmax(0) for part in self.classifier(summary).T.split(self.sizes)
        ]

    def _cross_entropy(self, summary: Tensor, labels: list[Tensor]) -> Tensor:
        pairs = zip(self._log_chances(summary), labels, strict=True)
        return -torch.cat([logs.gather(0, label[None]) for logs, label in pairs]).mean()


def _quartile(doses: Tensor) -> Tensor:
    return (doses[:, None] > doses.quantile(doses.new_tensor(_QUARTILES))).sum(1)
