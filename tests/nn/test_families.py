import pytest
import torch
from torch.testing import assert_close

from ctplan.nn.families import Mixture, Spline
from ctplan.training import seeded


@pytest.mark.parametrize("family", [Spline(1, 4), Mixture(1, 1)])
def test_draws_distribution_and_density_agree_far_into_the_tails(family):
    with seeded(0):
        parameters = torch.randn(family.n_parameters).double()
    chances = torch.tensor([1e-9, 1e-5, 0.3, 0.9, 1 - 1e-7], dtype=torch.double)
    y = family.draw(parameters.expand(5, -1), chances[:, None].expand(-1, 2))
    found = family.cdf(parameters, y.requires_grad_())
    assert_close(found, chances, rtol=1e-5, atol=0)
    (slopes,) = torch.autograd.grad(found.sum(), y)
    assert_close(slopes[:, 0].log(), family.log_prob(parameters, y))


def test_an_outlier_costs_a_spline_little():
    family = Spline(1, 4)
    assert family.log_prob(torch.zeros(family.n_parameters), torch.tensor([40.0])) > -50
