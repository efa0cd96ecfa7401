"""The likelihood of readings, with each subject's own effects integrated out.

A change is ``mean + link(loadings @ effects) + noise``, and the noise grows with the
link's slope. The effects are standard normal, fixed over a subject's record, and
separate for each variable.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ctplan.nn.link import Link


class Effects(NamedTuple):
    """A normal posterior over effects, of shape (batch, variables, effects)."""

    mean: Tensor
    root: Tensor
    """A matrix that times its own transpose gives the covariance."""

    def squared_errors(self, residuals: Tensor, design: Tensor) -> Tensor:
        """Return the expected squared error of each change under this posterior."""
        both = torch.cat([self.mean[..., None], self.root], -1)
        fitted, spreads = (both.mT @ design).tensor_split([1], 2)
        doubt = spreads.square().sum(2).mT
        return (residuals - fitted[:, :, 0].mT).square() + doubt

    def variance_of(self, loadings: Tensor) -> Tensor:
        """Return the variance that not knowing the effects gives to a change."""
        return (loadings[..., None, :] @ self.root).square().sum((-1, -2))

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


def infer_effects(
    residuals: Tensor,
    loadings: Tensor,
    variance: Tensor,
    mask: Tensor,
    cutoffs: Tensor,
    link: Link,
) -> tuple[Effects, Tensor]:
    """Regress the residuals on the loadings, downweighting outliers.

    Returns the posterior and each reading's expected negative log-likelihood. The
    posterior maximises the variational bound, so no gradient need pass through it.
    """
    if not loadings.shape[-1]:
        none = Effects(loadings[:, 0], loadings[:, 0].diag_embed())
        return none, robust_nll(residuals.square(), variance, cutoffs)
    # With the steps last, the products below need no further copies.
    design = loadings.permute(0, 2, 3, 1).contiguous()
    precise = design.detach().double()

    @torch.no_grad()
    def regress(targets: Tensor, ratio: Tensor) -> Effects:
        weights = mask / variance * (cutoffs / ratio).clamp(max=1)
        return _ridge(targets, precise, weights)

    with torch.no_grad():
        straight = link.invert(residuals)
        prior_variance = variance + design.square().sum(2).mT
        rough = regress(straight, straight.square() / prior_variance)
    # A tangent at the first answer keeps the noise normal, and so the mean unbiased.
    point = (rough.mean[:, :, None] @ design)[:, :, 0].mT
    curve, slope = link(point)
    straight = point + (residuals - curve) / slope
    with torch.no_grad():
        effects = regress(straight, rough.squared_errors(straight, design) / variance)
    errors = effects.squared_errors(straight, design)
    return effects, robust_nll(errors, variance, cutoffs) + slope.log()


def _ridge(residuals: Tensor, design: Tensor, weights: Tensor) -> Effects:
    identity = torch.eye(design.shape[2]).to(design)
    weighted = design * weights.mT.double().contiguous()[:, :, None]
    factor = torch.linalg.cholesky_ex(identity + weighted @ design.mT).L
    root = torch.linalg.solve_triangular(factor, identity, upper=False).mT
    observed = residuals.mT.double().contiguous()[:, :, None]
    mean = root @ (root.mT @ (weighted * observed).sum(-1, keepdim=True))
    return Effects(mean[..., 0].float(), root.float())
