"""ACTIN, the dual-module framework of Wang et al. (ICML 2024)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, pad

from ctplan.nn.backbones import Backbone, Memory, representation
from ctplan.nn.balancing import ramp
from ctplan.nn.dynamics import Dynamics
from ctplan.nn.head import Change, Head, count_features
from ctplan.nn.layers import Perceptron, frozen
from ctplan.nn.layout import Batch, Layout

_KERNEL = 3
_BALANCING_LEVELS, _INTEGRATING_LEVELS = 3, 2

Inputs = dict[nn.Module, Tensor]
"""The recent inputs of each convolution."""


class CausalConvolution(nn.Module):
    """A dilated convolution over the second last axis that can resume a sequence."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.reach = dilation, (_KERNEL - 1) * dilation
        self.linear = nn.Linear(_KERNEL * width, width)

    def forward(self, inputs: Tensor, seen: Inputs) -> Tensor:
        if self in seen:
            earlier = seen[self][..., -self.reach :, :]
            window = torch.cat([earlier.expand(*inputs.shape[:-2], -1, -1), inputs], -2)
        else:
            window = pad(inputs, (0, 0, self.reach, 0))
        seen[self] = window
        taps = range(0, self.reach + 1, self.dilation)
        return self.linear(
            torch.cat([window.narrow(-2, tap, inputs.shape[-2]) for tap in taps], -1)
        )


class TemporalNetwork(nn.Module):
    """Residual levels of two causal convolutions, with the dilation doubling."""

    def __init__(
        self, n_inputs: int, width: int, n_levels: int, dropout: float
    ) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Linear(n_inputs, width), nn.Dropout(dropout)
        self.first, self.second = (
            nn.ModuleList(CausalConvolution(width, 2**i) for i in range(n_levels))
            for _ in range(2)
        )

    def forward(self, inputs: Tensor, seen: Inputs) -> Tensor:
        hidden = self.embedding(inputs)
        for first, second in zip(self.first, self.second, strict=True):
            inner = self.dropout(elu(first(hidden, seen)))
            hidden = elu(hidden + self.dropout(elu(second(inner, seen))))
        return hidden


class DualModule(Backbone):
    """A representation to balance, then a model of its past pairs with treatments."""

    def __init__(self, layout: Layout, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        n_features, n_pair = count_features(layout), width + layout.n_actions
        self.balancing = TemporalNetwork(n_features, width, _BALANCING_LEVELS, dropout)
        self.output = representation(width, 0)
        self.integrating = TemporalNetwork(n_pair, width, _INTEGRATING_LEVELS, dropout)

    def forward(
        self, features: Tensor, actions: Tensor, seen: Inputs
    ) -> tuple[Tensor, Tensor]:
        """Return the representation and the summary."""
        balanced = self.output(self.balancing(features, seen))
        return balanced, self.integrating(torch.cat([balanced, actions], -1), seen)

    def read(
        self, features: Tensor, actions: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        seen: Inputs = {}
        _, summary = self(features, actions, seen)
        if lengths is None:
            return summary, None
        for layer, window in seen.items():
            reach = torch.arange(
                window.shape[1] - features.shape[1], device=window.device
            )
            rows = (lengths[:, None] + reach)[..., None]
            seen[layer] = window.take_along_dim(rows, 1)[:, None]
        return summary, seen

    def extend(
        self, features: Tensor, actions: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        seen = dict(memory)
        return self(features, actions, seen)[1], seen


class GatedHead(Head):
    """Mixes each forecast with the last value, which scales down the change."""

    def __init__(self, layout: Layout, width: int, reads_current: bool) -> None:
        super().__init__(layout, width, 0, reads_current)
        self.gate = nn.Linear(width, layout.n_variables)

    def forward(self, summary: Tensor, features: Tensor, actions: Tensor) -> Change:
        change = super().forward(summary, features, actions)
        return change._replace(mean=change.mean * (1 - self.gate(summary).sigmoid()))


class ACTIN(Dynamics):
    """Balances by hiding from a discriminator which treatment a history was given."""

    def __init__(
        self, layout: Layout, width: int, dropout: float, balance: float, **shared: Any
    ) -> None:
        super().__init__(layout, DualModule(layout, width, dropout), **shared)
        self.head = GatedHead(layout, width, self.head.reads_current)
        self.balance = balance
        self.discriminator = Perceptron(width + layout.n_actions, width, 1)

    def loss(self, batch: Batch) -> Tensor:
        steps = self.imitate_rollouts(self.prepare(batch))
        balanced, summary = self.backbone(steps.features, steps.actions, {})
        change = self.head(summary, steps.features, steps.actions)
        loss = self.step_loss(batch, steps, change)
        if not (self.training and self.balance):
            return loss
        # Only real steps are paired, or padding would give a mismatch away.
        known = batch.known[:, 1:].all(-1)
        balanced, actions = balanced[known], steps.actions[known]
        with frozen(self.discriminator):
            error = self._pair_error(balanced, actions)
        fit = self._pair_error(balanced.detach(), actions)
        return loss + fit - self.balance * ramp(self.progress) * error

    def _pair_error(self, balanced: Tensor, actions: Tensor) -> Tensor:
        """The discriminator's squared error at telling real pairs from mismatched."""
        real, mismatched = (
            self.discriminator(balanced, paired).sigmoid()
            for paired in (actions, actions[torch.randperm(len(actions))])
        )
        errors = (real - 1).square() + mismatched.square()
        return errors.sum() / (2 * max(len(errors), 1))
