import numpy as np
import pytest
from numpy.testing import assert_allclose

from ctplan.datasets import (
    FeedbackSimulator,
    ICUSimulator,
    TumorSimulator,
    tumor_forecast_queries,
)
from ctplan.metrics import draw_windows


@pytest.mark.parametrize(("policy", "expected"), [("test", 0.3), ("unconfounded", 0)])
def test_only_the_correct_test_assignment_follows_the_tumour(policy, expected):
    simulator = TumorSimulator(treatments="binary", random_state=0)
    table = simulator.sample(3000, policy=policy).table
    given = table["chemo"] + table["radio"]
    assert given.corr(np.cbrt(table["volume"])) == pytest.approx(expected, abs=0.04)
    assert given.mean() / 2 == pytest.approx(0.18, abs=0.025)
    assert given[table["day"] == 0].any()


@pytest.mark.parametrize(("task", "published"), [("one step", 2.57), ("sliding", 2.50)])
def test_the_error_of_no_change_is_as_published(task, published):
    simulator = TumorSimulator(treatments="binary", random_state=0)
    panel, squares, weights = simulator.sample(4000, policy="unconfounded"), [], []
    for queries in tumor_forecast_queries(
        simulator, panel, task, thin_below=200, random_state=0
    ):
        last = queries.history.table["volume"].to_numpy()[queries.history.last_rows]
        squares += list(np.square(queries.volumes[:, -1] - last))
        weights += list(queries.weights)
    error = np.sqrt(np.average(squares, weights=weights)) / 11.5035
    assert error == pytest.approx(published, abs=0.5)


def test_sliding_plans_keep_the_real_treatment_then_give_one_each():
    simulator = TumorSimulator(treatments="binary", random_state=0)
    panel = simulator.sample(5, policy="test")
    history, plans, volumes, _ = next(
        tumor_forecast_queries(simulator, panel, "sliding")
    )
    assert_allclose(plans[:, 0], history.table[["chemo", "radio"]])
    assert_allclose(plans[:10, 1:].sum(axis=0), 1)
    assert_allclose(plans[:, 1:].sum(axis=(1, 2)), 1)
    assert np.ptp(volumes[:10, 0]) == 0


@pytest.mark.parametrize("own_covariates", [False, True])
def test_replaying_an_icu_stay_leaves_only_the_noise(own_covariates):
    covariates = (
        FeedbackSimulator(random_state=0).sample(200) if own_covariates else None
    )
    simulator = ICUSimulator(covariates, random_state=0)
    simulator.sample(3)
    panel = simulator.sample(150)
    assert panel.table[["a1", "a2", "a3"]].mean().between(0.03, 0.9).all()
    ((history, treatments, target),) = draw_windows(panel, 8, random_state=0)
    assert (
        np.std(simulator.outcomes(history, treatments) - target, axis=0) < 0.06
    ).all()


def test_an_icu_treatment_fades_with_the_root_of_time_and_spares_the_other_outcome():
    simulator = ICUSimulator(random_state=0)
    history, plans = simulator.sample(20).until(5), np.zeros((20, 2, 9, 3))
    plans[:, 1, 0, 2] = 1
    first, fourth, eighth = (
        np.diff(simulator.outcomes(history, plans[:, :, :hours]), axis=1)[:, 0]
        for hours in (1, 4, 8)
    )
    assert (first[:, 1] < 0).all()
    assert_allclose(first[:, 0], 0)
    assert_allclose(fourth, first / 2, atol=1e-12)
    assert_allclose(eighth, 0)
