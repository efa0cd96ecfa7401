import math

import torch
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from ctplan.nn.likelihood import infer_effects, robust_nll


def problem():
    generator = torch.Generator().manual_seed(0)
    loadings = torch.randn(1, 30, 1, 3, generator=generator)
    variance = torch.rand(1, 30, 1, generator=generator) / 10 + 0.01
    noise = variance.sqrt() * torch.randn(1, 30, 1, generator=generator)
    return loadings @ torch.tensor([1.0, -0.5, 0.2]) + noise, loadings, variance


def test_without_outliers_the_bound_is_the_exact_marginal_likelihood():
    residuals, loadings, variance = problem()
    cutoff = torch.tensor([1e9])
    effects = infer_effects(residuals, loadings, variance, variance > 0, cutoff)
    errors = effects.squared_errors(residuals, loadings)
    bound = robust_nll(errors, variance, cutoff).sum() + effects.divergence().sum()

    design = loadings[0, :, 0]
    exact = MultivariateNormal(
        torch.zeros(30), design @ design.T + variance.ravel().diag()
    )
    expected = -exact.log_prob(residuals.ravel()) - 15 * math.log(2 * math.pi)
    assert_close(bound, expected, atol=1e-2, rtol=0)


def test_a_wild_reading_barely_moves_the_effects():
    residuals, loadings, variance = problem()
    rest = loadings, variance, variance > 0, torch.tensor([16.0])
    clean = infer_effects(residuals, *rest).mean
    residuals[0, 7] = 500
    assert_close(infer_effects(residuals, *rest).mean, clean, atol=0.05, rtol=0)
