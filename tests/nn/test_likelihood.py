import math

import torch
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from ctplan.nn.likelihood import infer_effects
from ctplan.nn.link import Link

STRAIGHT = Link(torch.tensor([1e-9], dtype=torch.double))


def problem():
    generator = torch.Generator().manual_seed(0)
    loadings = torch.randn(1, 30, 1, 3, generator=generator)
    variance = torch.rand(1, 30, 1, generator=generator) / 10 + 0.01
    noise = variance.sqrt() * torch.randn(1, 30, 1, generator=generator)
    return loadings @ torch.tensor([1.0, -0.5, 0.2]) + noise, loadings, variance


def test_without_outliers_the_bound_is_the_exact_marginal_likelihood():
    residuals, loadings, variance = problem()
    cutoff = torch.tensor([1e9])
    effects, nll = infer_effects(
        residuals, loadings, variance, variance > 0, cutoff, STRAIGHT
    )
    bound = nll.sum() + effects.divergence().sum()

    design = loadings[0, :, 0]
    exact = MultivariateNormal(
        torch.zeros(30), design @ design.T + variance.ravel().diag()
    )
    expected = -exact.log_prob(residuals.ravel()) - 15 * math.log(2 * math.pi)
    assert_close(bound.float(), expected, atol=1e-2, rtol=0)


def test_a_wild_reading_barely_moves_the_effects():
    residuals, loadings, variance = problem()
    rest = loadings, variance, variance > 0, torch.tensor([16.0]), STRAIGHT
    clean = infer_effects(residuals, *rest)[0].mean
    residuals[0, 7] = 500
    assert_close(infer_effects(residuals, *rest)[0].mean, clean, atol=0.05, rtol=0)


def test_a_share_killed_is_recovered_from_falls_on_a_log_scale():
    doses = torch.linspace(0.1, 1, 10).view(1, 10, 1)
    falls, variance = (1 - 0.9 * doses).log(), torch.full_like(doses, 1e-4)
    rest = variance, doses > 0, torch.tensor([16.0]), Link(torch.ones(1))
    effects, _ = infer_effects(falls, doses[..., None], *rest)
    assert_close(effects.mean.item(), -0.9, atol=1e-3, rtol=0)


def test_the_link_inverts_and_knows_its_slope_beyond_the_bend_too():
    link = Link(torch.tensor([-0.5, 0.2], dtype=torch.double))
    inputs = torch.linspace(-30, 30, 61).double()[:, None].repeat(1, 2).requires_grad_()
    curve, slope = link(inputs)
    assert_close(link.invert(curve), inputs)
    assert_close(torch.autograd.grad(curve.sum(), inputs)[0], slope)
