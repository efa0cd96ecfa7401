"""The likelihood of readings, with each subject's own effects integrated out.

A change is ``mean + loadings @ effects + noise``. The effects are standard normal,
fixed over a subject's record, and separate for each variable.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_REWEIGHTINGS = 2


class Effects(NamedTuple):
    """A normal posterior over effects, of shape (batch, variables, effects)."""

    mean: Tensor
    root: Tensor
    """A matrix that times its own transpose gives the covariance."""

    def squared_errors(self, residuals: Tensor, loadings: Tensor) -> Tensor:
        """Return the expected squared error of each change under this posterior."""
        if not loadings.shape[-1]:
            return residuals.square()
        both = torch.cat([self.mean[..., None], self.root], -1)
        fitted, spreads = (both.mT @ loadings.permute(0, 2, 3, 1)).tensor_split([1], 2)
        doubt = spreads.square().sum(2).mT
        return (residuals - fitted[:, :, 0].mT).square() + doubt

    def divergence(self) -> Tensor:
        """Return the KL divergence from the prior, for each subject and variable."""
        trace = self.root.square().sum((-1, -2)) + self.mean.square().sum(-1)
        log_root = self.root.diagonal(dim1=-1, dim2=-2).log().sum(-1)
        return (trace - self.mean.shape[-1]) / 2 - log_root


def robust_nll(squared_errors: Tensor, variance: Tensor, cutoffs: Tensor) -> Tensor:
    """Normal negative log-likelihood, growing only logarithmically past a cutoff.

    `cutoffs` are squared numbers of standard deviations. Constants are left out.
    """
    ratio = squared_errors / variance
    tail = cutoffs * (ratio / cutoffs).clamp(min=1).log()
    return (ratio.minimum(cutoffs) + tail + variance.log()) / 2


@torch.no_grad()
def infer_effects(
    residuals: Tensor, loadings: Tensor, variance: Tensor, mask: Tensor, cutoffs: Tensor
) -> Effects:
    """Regress the residuals on the loadings, downweighting outliers.

    This maximises the variational bound over the posterior, so the bound's gradient
    needs no term through it.
    """
    if not loadings.shape[-1]:
        return Effects(loadings[:, 0], loadings[:, 0].diag_embed())
    # With the steps last, the products below need no further copies.
    design = loadings.permute(0, 2, 3, 1).contiguous()
    loadings, precise = design.permute(0, 3, 1, 2), design.double()
    ratio = residuals.square() / (variance + design.square().sum(2).mT)
    for number in range(1, _REWEIGHTINGS + 1):
        weights = mask / variance * (cutoffs / ratio).clamp(max=1)
        effects = _ridge(residuals, precise, weights)
        if number < _REWEIGHTINGS:
            ratio = effects.squared_errors(residuals, loadings) / variance
    return effects


def _ridge(residuals: Tensor, design: Tensor, weights: Tensor) -> Effects:
    identity = torch.eye(design.shape[2]).to(design)
    weighted = design * weights.mT.double().contiguous()[:, :, None]
    factor = torch.linalg.cholesky_ex(identity + weighted @ design.mT).L
    root = torch.linalg.solve_triangular(factor, identity, upper=False).mT
    observed = residuals.mT.double().contiguous()[:, :, None]
    mean = root @ (root.mT @ (weighted * observed).sum(-1, keepdim=True))
    return Effects(mean[..., 0].float(), root.float())
