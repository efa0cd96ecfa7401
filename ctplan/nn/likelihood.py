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
        by_variable = loadings.transpose(1, 2)
        fitted = (by_variable @ self.mean[..., None])[..., 0].transpose(1, 2)
        doubt = (by_variable @ self.root).square().sum(-1).transpose(1, 2)
        return (residuals - fitted).square() + doubt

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
    ratio = residuals.square() / (variance + loadings.square().sum(-1))
    for _ in range(_REWEIGHTINGS):
        weights = mask / variance * (cutoffs / ratio).clamp(max=1)
        effects = _ridge(residuals, loadings, weights)
        ratio = effects.squared_errors(residuals, loadings) / variance
    return effects


def _ridge(residuals: Tensor, loadings: Tensor, weights: Tensor) -> Effects:
    identity = torch.eye(loadings.shape[-1], device=loadings.device).double()
    design = loadings.transpose(1, 2).double()
    weighted = (design * weights.transpose(1, 2)[..., None]).mT
    factor = torch.linalg.cholesky_ex(identity + weighted @ design).L
    root = torch.linalg.solve_triangular(factor, identity, upper=False).mT
    observed = residuals.transpose(1, 2).double()[..., None]
    mean = root @ (root.mT @ (weighted @ observed))
    return Effects(mean[..., 0].float(), root.float())
