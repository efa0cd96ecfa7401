import pytest
import torch
from scipy.stats import kstest
from torch.testing import assert_close

from ctplan.bounds import LevelSet
from ctplan.nn.apid import Pairs, lines, midpoints
from ctplan.training import seeded


def pairs(spread):
    models = Pairs(torch.tensor([0.0]), 6, torch.linspace(0, 1, 11)[None])
    with seeded(0):
        for weights in models.requires_grad_(False).parameters():
            weights.normal_(std=spread) if spread else weights.zero_()
    return models


def test_the_decoder_returns_its_rank_all_along_the_pseudo_inverse():
    decoder, points = pairs(0.3).factual, lines(midpoints(9)[None], midpoints(20))
    assert_close(
        decoder.to_ranks(decoder.to_noise(points)), points[..., 0], atol=1e-3, rtol=0
    )


def test_no_weights_can_change_the_distribution():
    with seeded(0):
        ranks = pairs(3.0).factual.to_ranks(torch.rand(1, 50_000, 2))
    assert kstest(ranks[0], "uniform").statistic < 0.007


def test_identical_decoders_give_back_the_factual_outcome():
    models, ranks = pairs(0.3), midpoints(5)[None]
    models.counterfactual.load_state_dict(models.factual.state_dict())
    assert_close(models.means(ranks, midpoints(32)), ranks, atol=1e-3, rtol=0)


def test_a_linear_decoder_has_no_curvature():
    grids = midpoints(5), midpoints(20)
    assert pairs(0).curvatures(*grids) < 1e-4 < 0.3 < pairs(0.3).curvatures(*grids)


def test_the_query_agrees_with_an_integral_along_the_level_set():
    models = pairs(0.1).double()

    def function(decoder):
        def ranks(u1, u2):
            noise = torch.stack([torch.tensor(u1), torch.tensor(u2)], -1)
            return decoder.to_ranks(noise.view(1, -1, 2)).view(u1.shape).numpy()

        return ranks

    exact = LevelSet(function(models.factual), 0.3, 300).mean(
        function(models.counterfactual)
    )
    found = models.means(torch.tensor([[0.3]]).double(), midpoints(200).double())
    assert found.item() == pytest.approx(exact, abs=0.003)
