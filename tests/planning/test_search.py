import itertools

import pytest
import torch
from torch.testing import assert_close

from ctplan.planning import descend, plan_by_forecast, search_options


class Formula:
    """A model whose outcomes add up a known function of each step's treatments."""

    def __init__(self, effect):
        self.effect = effect

    def rollout(self, state, treatments):
        outcomes = self.effect(treatments).cumsum(-2)
        return outcomes, torch.full_like(outcomes, 0.01)

    forecast = rollout


def plan(effect, target, usual, n_options, horizon=3):
    start = torch.tensor(usual).repeat(1, horizon, 1)
    return plan_by_forecast(
        Formula(effect), None, torch.tensor([target]), start, n_options
    )[0]


def test_doses_change_as_little_as_reaches_the_target():
    found = plan(lambda a: a @ torch.tensor([[1.0], [2.0]]), [3.3], [0.2, 0.2], (0, 0))
    assert_close(found, torch.tensor([0.3, 0.4]).expand(3, 2), atol=1e-3, rtol=0)


@pytest.mark.parametrize(("target", "dose"), [(-5.0, 0), (50.0, 1)])
def test_an_unreachable_target_gives_exactly_the_limit(target, dose):
    assert (plan(lambda a: a, [target], [0.4], (0,)) == dose).all()


def test_two_outcomes_are_reached_at_once():
    mixing = torch.tensor([[1.0, 10.0], [1.0, -20.0]])
    found = plan(lambda a: a @ mixing, [3.0, 3.0], [0.1, 0.9], (0, 0))
    assert_close((found @ mixing).sum(0), torch.tensor([3.0, 3.0]), atol=0.01, rtol=0)


def test_a_threshold_above_usual_care_is_crossed():
    found = plan(lambda a: (a - 0.3).relu(), [1.5], [0.0], (0,))
    assert_close(found, torch.full((3, 1), 0.8), atol=1e-3, rtol=0)


def test_an_option_is_switched_only_when_doses_fall_short():
    def effect(a):
        return a[..., :1] + 2 * (a[..., 1:] == 2)

    assert (plan(effect, [2.0], [0.5, 0.0], (0, 3))[:, 1] == 0).all()
    found = plan(effect, [4.2], [0.5, 0.0], (0, 3))
    assert effect(found).sum() == pytest.approx(4.2, abs=0.01)


def test_a_small_discrete_search_equals_enumeration():
    costs = torch.rand(5, 81, generator=torch.Generator().manual_seed(0)) * 100
    every = torch.tensor(list(itertools.product(range(3), repeat=4)), dtype=torch.float)

    def loss(plans):
        return costs.gather(1, (plans[..., 0] @ torch.tensor([27.0, 9, 3, 1])).long())

    usual = torch.zeros(5, 4, 1)
    assert_close(
        search_options(loss, usual, usual, (3,))[..., 0], every[costs.argmin(1)]
    )


def test_a_large_discrete_search_finds_a_separable_optimum():
    best = torch.randint(2, (3, 12, 2), generator=torch.Generator().manual_seed(0))
    usual = torch.zeros(3, 12, 2)
    found = search_options(
        lambda plans: (plans != best[:, None]).sum((2, 3)), usual, usual, (2, 2)
    )
    assert (found == best).all()


def test_descent_minimises_any_loss():
    def loss(plans):
        return (plans - torch.tensor([0.7, 1])).square().sum((2, 3))

    found = descend(loss, torch.tensor([[[0.2, 0]]]), (0, 2))
    assert_close(found, torch.tensor([[[0.7, 1]]]), atol=0.01, rtol=0)
