"""What a model keeps of a history, and carries through a rollout."""

from typing import NamedTuple

from torch import Tensor

from ctplan.nn.backbones import Memory
from ctplan.nn.likelihood import Effects
from ctplan.nn.readings import Readings


class State(NamedTuple):
    """A history, encoded. Apart from `memory`, the second axis is for paths."""

    memory: Memory
    readings: Readings
    last_action: Tensor
    static: Tensor
    level: Tensor
    """Each variable's present value: measured, or carried on by the model."""
    variance: Tensor
    loadings: Tensor
    """Noise and exposure to the effects, summed since the last real reading."""
    effects: Effects
    depth: int = 0
    """The number of steps taken since the origin."""

    def doubt_of_level(self) -> Tensor:
        """The standard deviation of `level`, in typical changes."""
        return (self.variance + self.effects.variance_of(self.loadings)).sqrt()
