"""The defining property of each baseline."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from ctplan import (
    ACTINPlanner,
    CRNPlanner,
    CTPlanner,
    EDCTPlanner,
    GNetPlanner,
    MSMPlanner,
    RMSNPlanner,
)
from ctplan.datasets import FeedbackSimulator
from ctplan.nn.layout import Batch

STRONG = FeedbackSimulator(random_state=0).sample(400, n_steps=20)
MILD = FeedbackSimulator(0.5, treatments="binary", random_state=0).sample(2000)
TRUTH = FeedbackSimulator().effect(4)


def effect(planner, panel, low=0, high=1):
    history = panel[:100].until(10)
    less, more = (
        planner.predict(history, np.full((100, 4, 1), dose))["y"][3::4].mean()
        for dose in (low, high)
    )
    return (more - less) / (high - low)


def fit(planner_class, panel=STRONG, **settings):
    defaults = {"max_epochs": 15, "batch_size": 24, "max_horizon": 4, "random_state": 0}
    return planner_class(**defaults | settings).fit(panel)


def prepared(planner, panel):
    batch = Batch(**planner.transformer_.transform(panel).padded())
    return batch, planner.model_.prepare(batch)


@pytest.mark.parametrize(
    "planner_class",
    [RMSNPlanner, CRNPlanner, GNetPlanner, CTPlanner, EDCTPlanner, ACTINPlanner],
)
def test_the_effect_under_feedback_needs_the_covariates_forecast(planner_class):
    corrected, published = (
        effect(fit(planner_class, forecast_covariates=flag), STRONG, 0.25, 0.75)
        for flag in (True, False)
    )
    assert corrected == pytest.approx(TRUTH, rel=0.25)
    assert published > TRUTH / 2


@pytest.mark.parametrize(
    "planner_class", [CRNPlanner, CTPlanner, EDCTPlanner, ACTINPlanner]
)
def test_a_new_adversary_does_worse_on_a_balanced_representation(planner_class):
    panel, explained = STRONG.until(5), []
    # These data hardly need a transformer, which the default decay would empty.
    decay = 0.01 if planner_class in (CTPlanner, EDCTPlanner) else "auto"
    settings = {"hidden_size": 8, "max_epochs": 40, "weight_decay": decay}
    for balance in (0, 1):
        planner = fit(planner_class, panel, balance=balance, **settings)
        batch, steps = prepared(planner, panel)
        backbone, inputs = planner.model_.backbone, (steps.features, steps.actions)
        summary, _ = (
            backbone(*inputs, {})
            if planner_class is ACTINPlanner
            else backbone.read(*inputs)
        )
        pairs = summary.flatten(0, 1).numpy(), batch.treatments[:, 1:].ravel().numpy()
        explained.append(Ridge(alpha=20).fit(*pairs).score(*pairs))
    assert explained[0] > 0.05
    assert explained[1] < 0.8 * explained[0]


def test_rmsn_weights_balance_a_known_confounder():
    planner = fit(RMSNPlanner, MILD[:600])
    batch, steps = prepared(planner, MILD[600:])
    weights = planner.model_.stabilised_weights(batch, steps, torch.zeros(29).long())
    pair = [batch.values[:, :-1, 1].ravel(), batch.treatments[:, 1:].ravel()]
    assert np.corrcoef(pair)[0, 1] > 0.2
    covariance = np.cov(pair, aweights=weights.ravel())
    assert abs(covariance[0, 1]) / np.sqrt(covariance.diagonal().prod()) < 0.07


def test_gnet_paths_differ_by_as_much_as_the_noise():
    planner = fit(GNetPlanner)
    state = planner.model_.encode(
        **planner.transformer_.transform(STRONG[:20]).padded()
    )
    paths, _ = planner.model_.simulate(state, torch.full((20, 2, 1), 0.5))
    assert len(paths[0, :, 1].unique()) > 40
    spread = paths[:, 1:, 1].std(1).mean() * planner.transformer_.scales_["y"].spread
    assert spread == pytest.approx(1, abs=0.2)


def test_msm_recovers_a_mildly_confounded_effect_only_with_its_weights():
    planner = MSMPlanner(max_horizon=4, random_state=0)
    assert effect(planner.fit(MILD), MILD) == pytest.approx(TRUTH, rel=0.15)
    with pytest.raises(ValueError, match="fail to balance"):
        effect(planner.set_params(weighting=False).fit(MILD), MILD)
    assert effect(planner.set_params(max_imbalance=None), MILD) > TRUTH * 0.75


def test_msm_refuses_strong_feedback():
    planner = MSMPlanner(random_state=0).fit(STRONG)
    with pytest.raises(ValueError, match=r"fail to balance.*Use GNetPlanner"):
        planner.plan(STRONG[0], 0.0, 4)


def test_the_published_msm_cannot_tell_timings_apart():
    early, late = np.tile([[[[1], [0]]], [[[0], [1]]]], (1, 5, 1, 1))
    for cumulative in (True, False):
        planner = MSMPlanner(cumulative=cumulative, max_horizon=2, random_state=0).fit(
            MILD
        )
        first, second = (planner.predict(MILD[:5], a)["y"][1::2] for a in (early, late))
        assert np.allclose(first, second, atol=1e-4) == cumulative
