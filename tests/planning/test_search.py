"""The search, on formulas whose best plans are known."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.stats import norm

from ctplan import At, Hold, Panel, PanelTransformer, Range
from ctplan.constraints import Bounds, Budget, Corridor, Fixed, Levels, MaxChange
from ctplan.planning import Calibration, Problem, Request, descend, plan_by_forecast


class Formula:
    """Outcomes that add up a known function of each step's treatments."""

    def __init__(self, effect, std):
        self.effect, self.std = effect, std

    def rollout(self, state, treatments):
        outcomes = self.effect(treatments).cumsum(-2)
        return outcomes, torch.full_like(outcomes, self.std)

    def forecast(self, state, treatments):
        outcomes, std = self.rollout(state, treatments)
        return outcomes, std, outcomes

    def surprise(self, context, treatments):
        return treatments.square().sum((2, 3))

    def likeliest(self, context, horizon):
        return torch.zeros(1, horizon, context)


def pose(effect, target, usual, constraints=(), *, horizon=3, std=0.01, **options):
    """Doses a and b run from 0 to 1, and the options of c are 0, 1 and 2."""
    names = list(usual)
    outcomes = list(target) if isinstance(target, dict) else ["y"]
    table = pd.DataFrame(
        {"a": [0, 1, 0.5], "b": [0, 1, 0.5], "c": pd.Categorical([0, 1, 2])}
    )
    table = table.assign(id=1, t=range(3), **dict.fromkeys(outcomes, 0.0))
    roles = {"treatments": names, "outcomes": outcomes, "treatment_timing": "before"}
    panel = Panel(table, subject="id", time="t", **roles)
    limit = options.pop("max_surprise", np.inf)
    request = Request.read(
        PanelTransformer().fit(panel), panel, horizon, target, constraints, **options
    )
    model, normal = (
        Formula(effect, std),
        Calibration.fit(np.empty((0, horizon, len(outcomes))), 1),
    )
    start = torch.tensor(list(usual.values()), dtype=torch.float).repeat(1, horizon, 1)
    return Problem(request, model, None, normal, model, len(names), start, limit)


def plan(*args, **kwargs):
    return plan_by_forecast(pose(*args, **kwargs))[0].numpy()


def same(doses):
    return doses


def weighted(doses):
    return doses @ torch.tensor([[1.0], [2.0]])


def test_doses_change_as_little_as_reaches_the_target():
    assert_allclose(
        plan(weighted, 3.3, {"a": 0.2, "b": 0.2}), [[0.3, 0.4]] * 3, atol=2e-3
    )


@pytest.mark.parametrize(("target", "dose"), [(-5.0, 0), (50.0, 1)])
def test_an_unreachable_target_gives_exactly_the_limit(target, dose):
    assert (plan(same, target, {"a": 0.4}) == dose).all()


def test_two_outcomes_are_reached_at_once():
    mixing = torch.tensor([[1.0, 10.0], [1.0, -20.0]])
    found = plan(lambda a: a @ mixing, {"y": 3, "z": 3}, {"a": 0.1, "b": 0.9})
    assert_allclose((found @ mixing.numpy()).sum(0), 3, atol=0.01)


def test_targets_at_several_steps_and_held():
    assert_allclose(
        plan(same, At({1: 0.9, 3: 1.1}), {"a": 0.5}).ravel(), [0.9, 0.1, 0.1], atol=5e-3
    )
    assert_allclose(
        plan(same, Hold(1.2, start=2), {"a": 0.5}).ravel(), [0.6, 0.6, 0], atol=5e-3
    )


def test_a_range_is_entered_just_far_enough_to_be_sure():
    margin = 0.1 * norm.ppf(0.995)
    assert plan(same, Range(2), {"a": 0.1}, std=0.1).sum() == pytest.approx(
        2 + margin, abs=0.01
    )
    assert plan(same, Range(1, 1.2), {"a": 0.1}, std=0.1).sum() == pytest.approx(
        1.1, abs=0.02
    )
    assert_allclose(plan(same, Range(0, 2), {"a": 0.3}), 0.3, atol=1e-4)


def test_the_cheapest_plan_uses_the_better_value():
    for prices, expected in (({"a": 1, "b": 1}, [0, 1]), ({"a": 1, "b": 5}, [2, 0])):
        found = plan(weighted, 2.0, {"a": 0.4, "b": 0.4}, prefer=prices)
        assert_allclose(found.sum(axis=0), expected, atol=0.05)


def test_a_threshold_above_usual_care_is_crossed():
    assert_allclose(plan(lambda a: (a - 0.3).relu(), 1.5, {"a": 0}), 0.8, atol=2e-3)


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ([MaxChange("a", 0.2), Bounds("a", high=0.95)], [0.7, 0.9, 0.95]),
        ([Budget("a", 1.4)], [1, 0.4, 0]),
        ([Budget("a", 1.2), MaxChange("a", 0.2)], [0.6, 0.4, 0.2]),
        ([Fixed("a", {1: 0.1}), Levels("a", [0.1, 0.5, 0.8])], [0.1, 0.8, 0.8]),
    ],
)
def test_a_distant_target_gets_the_best_that_constraints_allow(constraints, expected):
    found = plan(
        lambda a: a * torch.tensor([[3.0], [2], [1]]), 50.0, {"a": 0.4}, constraints
    )
    assert_allclose(found.ravel(), expected, atol=0.02)


def test_a_corridor_comes_before_the_target():
    found = plan(
        same, 50.0, {"a": 0.1}, [Corridor("y", high=2, probability=0.9)], std=0.1
    )
    assert found.sum() == pytest.approx(2 - 0.1 * norm.ppf(0.9), abs=0.02)


def test_support_comes_before_the_target():
    assert_allclose(plan(same, 50.0, {"a": 0.1}, max_surprise=0.75), 0.495, atol=0.006)


def test_options_just_short_of_support_give_way_to_the_next_best():
    # All twos would meet the target, with a surprise of 12.
    assert plan(same, 6.0, {"c": 0}, max_surprise=11.5).sum() == 5


def test_an_option_is_switched_only_when_doses_fall_short():
    def effect(a):
        return a[..., :1] + 2 * (a[..., 1:] == 2)

    assert (plan(effect, 2.0, {"a": 0.5, "c": 0})[:, 1] == 0).all()
    found = plan(effect, 4.2, {"a": 0.5, "c": 0})
    assert effect(torch.from_numpy(found)).sum() == pytest.approx(4.2, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_discrete_search_equals_enumeration(seed):
    effects = torch.rand(5, 3, generator=torch.Generator().manual_seed(seed))

    def effect(plans):
        return effects[torch.arange(5), plans[..., 0].long()][..., None]

    every = torch.tensor(list(itertools.product(range(3), repeat=5)))
    steps = every.diff(prepend=torch.full((243, 1), 2)).abs()
    allowed = every[(every.sum(1) <= 6) & (steps <= 1).all(1)][..., None]
    best = allowed[(effect(allowed).sum((1, 2)) - 2.5).abs().argmin()]
    found = plan(
        effect, 2.5, {"c": 0}, [Budget("c", 6), MaxChange("c", 1)], horizon=5, std=1e-3
    )
    assert_allclose(found, best)


def test_a_large_discrete_search_finds_a_separable_optimum():
    best = torch.randint(3, (12, 1), generator=torch.Generator().manual_seed(0))
    assert_allclose(plan(lambda a: (a != best).float(), -1, {"c": 0}, horizon=12), best)


def test_descent_minimises_any_loss():
    def loss(plans):
        return (plans - torch.tensor([0.7, 1])).square().sum((2, 3))

    found = descend(pose(weighted, 0, {"a": 0.2, "c": 0}), loss)
    assert_allclose(found[0], [[0.7, 1]] * 3, atol=0.01)


def test_of_two_doses_that_reach_a_point_the_better_known_is_preferred():
    def doubt(state, doses):
        unknown = doses[..., :1].cumsum(-2).square()
        outcomes = weighted(doses).cumsum(-2)
        return torch.stack([outcomes, unknown, torch.full_like(unknown, 0.1)])

    def plan_for(target):
        problem = pose(weighted, target, {"a": 0.3, "b": 0.3})
        return plan_by_forecast(replace(problem, doubt=doubt))[0]

    found = plan_for(2.7)
    assert weighted(found).sum() == pytest.approx(2.7, abs=0.005)
    assert (found[:, 0] < 0.15).all()
    assert_allclose(plan_for(Range(2, 3)), 0.3, atol=1e-3)
