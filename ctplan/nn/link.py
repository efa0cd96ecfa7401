"""The learned curve on which the parts of a change add up."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The curve goes on as a straight line where its slope would leave this range.
_MIN_SLOPE, _MAX_SLOPE = 1 / 3, 20.0
_LEAST_BEND = 1e-3


class Link(NamedTuple):
    """The map from u to ``log(1 + bend * u) / bend``, for each variable.

    Shares of cells killed add up, but their effects on a logarithmic outcome do not.
    A straight line would overdose the most sensitive subjects.
    """

    bend: Tensor

    @classmethod
    def learned(cls, weight: Tensor) -> "Link":
        """Keep a bend away from zero, where the formulas divide by it."""
        return cls(
            weight + torch.full_like(weight, _LEAST_BEND).copysign(weight.detach())
        )

    def __call__(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the curve and its slope."""
        factor = 1 + self.bend * inputs
        inside = factor.clamp(1 / _MAX_SLOPE, 1 / _MIN_SLOPE)
        slope = inside.reciprocal()
        return inside.log().addcmul(factor - inside, slope) / self.bend, slope

    def invert(self, outputs: Tensor) -> Tensor:
        log = self.bend * outputs
        inside = log.clamp(-math.log(_MAX_SLOPE), -math.log(_MIN_SLOPE))
        return (inside.expm1() + inside.exp() * (log - inside)) / self.bend

    def over(self, n_steps: Tensor) -> "Link":
        """The curve for a sum over several steps that are alike."""
        return Link(self.bend / n_steps.clamp(min=1))
