"""Recurrent marginal structural network (Lim et al., NeurIPS 2018)."""

from typing import Any

import torch
from torch import Tensor, nn

from ctplan.nn.backbones import Memory, Recurrent
from ctplan.nn.dynamics import Steps
from ctplan.nn.encoder_decoder import EncoderDecoder
from ctplan.nn.head import count_features, feature_groups
from ctplan.nn.layers import masked_mean
from ctplan.nn.layout import Batch, Layout
from ctplan.nn.policy import Policy

_PROPENSITY_WIDTH = 16
_CLIPPED_SHARE = 0.01
_MAX_LOG_WEIGHT = 20.0


class Propensity(nn.Module):
    """The likelihood of each treatment given, from some features of the past."""

    columns: Tensor

    def __init__(self, layout: Layout, columns: Tensor) -> None:
        super().__init__()
        self.register_buffer("columns", columns, persistent=False)
        self.backbone = Recurrent(len(columns), _PROPENSITY_WIDTH)
        size = _PROPENSITY_WIDTH + len(columns)
        self.policy = Policy(size, _PROPENSITY_WIDTH, layout.n_options)

    def forward(self, batch: Batch, steps: Steps) -> Tensor:
        features = steps.features[..., self.columns]
        summary, _ = self.backbone.read(features, steps.actions)
        log_likelihood = self.policy(batch.treatments[:, 1:], summary, features)
        return (log_likelihood * batch.known[:, 1:]).sum(-1)


class RMSN(EncoderDecoder):
    """An LSTM encoder and decoder, trained with stabilised weights."""

    def __init__(
        self, layout: Layout, width: int, dropout: float, weighting: bool, **shared: Any
    ) -> None:
        n_features = count_features(layout)
        encoder, decoder = (
            Recurrent(n_features, width, layout.n_actions, nn.Dropout(dropout))
            for _ in range(2)
        )
        super().__init__(layout, encoder, decoder, **shared)
        self.adapter = nn.Linear(width, width)
        self.weighting = weighting
        if weighting:
            self.stages = ("propensity", *self.stages)
            self.numerator = Propensity(layout, feature_groups(layout)["treatments"])
            self.denominator = Propensity(layout, torch.arange(n_features))

    def hand_over(self, current: Tensor, history: Tensor, origins: Tensor) -> Memory:
        adapted = self.adapter(current)
        return adapted, adapted

    def loss(self, batch: Batch) -> Tensor:
        steps = self.prepare(batch)
        if self.stage == "propensity":
            both = self.numerator(batch, steps) + self.denominator(batch, steps)
            return -masked_mean(both, batch.transitions)
        change, _, depths = self.forecast_steps(steps)
        weights = (
            self.stabilised_weights(batch, steps, depths) if self.weighting else None
        )
        return self.step_loss(batch, steps, change, weights)

    @torch.no_grad()
    def stabilised_weights(self, batch: Batch, steps: Steps, depths: Tensor) -> Tensor:
        """Multiply the ratios since each window's origin, clip, and scale by depth."""
        ratios = self.numerator(batch, steps) - self.denominator(batch, steps)
        origins = torch.arange(len(depths), device=depths.device) - depths
        running = ratios.cumsum(1)
        logs = running - (running - ratios)[:, origins]
        active = batch.transitions
        ends = logs.new_tensor([_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
        low, high = logs[active].quantile(ends).clamp(-_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT)
        weights = logs.clamp(low, high).exp() * active
        same_depth = (depths[:, None] == depths).float()
        totals, counts = weights.sum(0) @ same_depth, active.float().sum(0) @ same_depth
        return weights * counts / totals.where(counts > 0, 1)
