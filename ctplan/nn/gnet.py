"""G-Net (Li et al., ML4H 2021)."""

from typing import Any

import torch
from torch import Tensor

from ctplan.nn.backbones import Recurrent, representation
from ctplan.nn.dynamics import Dynamics
from ctplan.nn.head import count_features
from ctplan.nn.layout import Batch, Layout

_MIN_RESIDUALS = 100


class GNet(Dynamics):
    """A one-step model of everything measured, simulated forward by Monte Carlo."""

    def __init__(
        self, layout: Layout, width: int, dropout: float, **shared: Any
    ) -> None:
        output = representation(width, dropout)
        backbone = Recurrent(count_features(layout), width, layout.n_actions, output)
        super().__init__(layout, backbone, **shared)

    def loss(self, batch: Batch) -> Tensor:
        steps, _, change = self.forecast_all(batch)
        return self.step_loss(batch, steps, change)

    @torch.no_grad()
    def adopt_residuals(self, **tensors: Tensor) -> None:
        """Drive the paths with held-out residual vectors in place of normal draws.

        They are standardised, so that a small tumour gets no large tumour's error.
        """
        batch = Batch(**tensors)
        steps, _, change = self.forecast_all(batch)
        mask = batch.observed[:, 1:] & (steps.readings.age[:, :-1] == 0)
        residuals = (self.moves(batch, steps) - change.mean) / change.variance.sqrt()
        limit = self.cutoffs.sqrt()
        usable = mask.any(-1)
        pool, seen = residuals.clamp(-limit, limit)[usable], mask[usable]
        if len(pool) < _MIN_RESIDUALS or len(self.noise) == 1:
            return
        picks = torch.randint(len(pool), self.noise.shape[:2])
        draws = pool[picks].where(seen[picks], self.noise)
        # Every subject meets these draws, so their sampling error would be a bias.
        self.noise.copy_((draws - draws.mean(0)) / draws.std(0).clamp(min=1e-6))
