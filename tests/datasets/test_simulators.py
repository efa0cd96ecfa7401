import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ctplan import Panel
from ctplan.datasets import (
    FeedbackSimulator,
    GlucoseSimulator,
    ICUSimulator,
    TumorSimulator,
)
from ctplan.metrics import draw_windows


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_replaying_real_treatments_leaves_only_the_noise(kind):
    simulator = TumorSimulator(treatments=kind, random_state=0)
    simulator.sample(7)
    panel = simulator.sample(900)[::2]
    assert set(panel.table) == {
        "patient",
        "day",
        "patient_type",
        "volume",
        "chemo",
        "radio",
    }
    ((history, treatments, target),) = draw_windows(panel, 1, random_state=0)
    noise = target["volume"] - simulator.outcomes(history, treatments)
    noise /= history.table.groupby("patient")["volume"].last()
    assert noise.std() == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("simulate", [TumorSimulator, FeedbackSimulator])
def test_the_oracle_reaches_a_reachable_target(simulate):
    simulator = simulate(random_state=0)
    history = simulator.sample(20).until(10)
    shape = (20, 4, len(simulator.roles.treatments))
    target = simulator.outcomes(history, np.random.default_rng(0).random(shape) / 2)
    reached = simulator.outcomes(history, simulator.oracle(history, target, 4))
    assert_allclose(reached, target, rtol=1e-5)


def test_the_binary_oracle_recovers_the_plan_behind_a_target():
    simulator = FeedbackSimulator(treatments="binary", random_state=0)
    history = simulator.sample(6)
    plans = np.random.default_rng(0).integers(2, size=(6, 4, 1))
    assert_allclose(
        simulator.oracle(history, simulator.outcomes(history, plans), 4), plans
    )


def test_candidates_meet_the_same_noise():
    simulator = FeedbackSimulator(random_state=0)
    plans = np.stack([np.zeros((5, 4, 1)), np.ones((5, 4, 1))], axis=1)
    outcomes = simulator.outcomes(
        simulator.sample(5), plans, n_draws=30, random_state=0
    )
    assert outcomes.std(axis=-1).min() > 1
    assert_allclose(outcomes[:, 1] - outcomes[:, 0], -2.952)


def test_insulin_acts_late_and_the_glucose_records_are_incomplete():
    simulator = GlucoseSimulator(random_state=0)
    panel, plans = simulator.sample(300), np.zeros((300, 2, 5, 2))
    assert panel.table["glucose"].isna().mean() == pytest.approx(0.15, abs=0.02)
    assert (panel.table["insulin"] == 0).mean() > 0.5
    assert panel.table["insulin"].corr(panel.table["stress"]) > 0.2
    plans[:, 1, 0, 0] = 1
    effect = np.diff(simulator.trajectories(panel, plans), axis=1).mean(axis=(0, 1))
    assert effect[3] < effect[1] < effect[0] < 0
    ((history, treatments, target),) = draw_windows(panel, 1, random_state=0)
    noise = target["glucose"] - simulator.outcomes(history, treatments)
    assert noise.std() == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(
    "simulate", [TumorSimulator, FeedbackSimulator, GlucoseSimulator, ICUSimulator]
)
def test_an_extended_record_follows_the_true_trajectory(simulate):
    simulator = simulate(random_state=0)
    history, roles = simulator.sample(6).until(5), simulator.roles
    plans = np.random.default_rng(0).integers(2, size=(6, 3, len(roles.treatments)))
    longer, shorter = (
        simulator.extend(history, plans[:, :n], random_state=4) for n in (3, 2)
    )
    measured = list(roles.measured)
    assert_allclose(longer.until(7).table[measured], shorter.table[measured])
    given = longer.table[longer.table[roles.time].between(5, 7)][list(roles.treatments)]
    assert_allclose(given, plans.reshape(18, -1))
    last = longer.origins().table[list(roles.outcomes)].to_numpy()
    true = simulator.outcomes(history, plans, n_draws=1, random_state=4).reshape(
        last.shape
    )
    assert_allclose(last[~np.isnan(last)], true[~np.isnan(last)])


def test_a_subject_from_elsewhere_is_refused():
    history = TumorSimulator(random_state=0).sample(2)
    with pytest.raises(ValueError, match="Subject 0 did not come from this simulator"):
        TumorSimulator().outcomes(history, np.zeros((2, 1, 2)))


def test_the_dynamics_explain_the_authors_trajectories(shared_data):
    panel = Panel(
        pd.read_csv(shared_data / "tumor/train.csv.gz"), **vars(TumorSimulator.roles)
    )
    simulator = TumorSimulator()
    simulator.sample(len(panel))
    parameters = pd.read_csv(shared_data / "tumor/train_params.csv")
    simulator._hidden = parameters[["alpha", "beta_c", "rho"]].to_numpy().T
    noise = pd.concat(
        (target["volume"] - simulator.outcomes(history, treatments))
        / history.table.groupby("patient")["volume"].last()
        for history, treatments, target in draw_windows(
            panel, 1, n_rounds=10, random_state=0
        )
    )
    assert noise.mean() == pytest.approx(0, abs=4e-4)
    assert noise.std() == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize("setting", ["0", "1", "2", "4", "4_shifted"])
def test_cohorts_match_the_authors_summaries(shared_data, setting):
    summaries = json.loads((shared_data / "tumor/simulator_stats.json").read_text())
    expected = summaries[f"gamma_{setting}"]
    gamma, _, policy = setting.partition("_")
    panel = TumorSimulator(int(gamma), random_state=0).sample(
        20_000, policy=policy or "usual"
    )
    last = panel.table["volume"].take(panel.last_rows)
    assert panel.n_rows.mean() == pytest.approx(expected["mean_length"], abs=0.5)
    assert (last == 0).mean() == pytest.approx(expected["share_recovered"], abs=0.02)
    assert (last > 1150).mean() == pytest.approx(expected["share_died"], abs=0.003)
    for day, figures in expected["days"].items():
        rows = panel.table[panel.table["day"] == int(day)]
        assert rows["chemo"].mean() == pytest.approx(figures["chemo_mean"], abs=0.015)
        assert rows["radio"].mean() == pytest.approx(figures["radio_mean"], abs=0.015)
        for percent, volume in figures["volume_quantiles"].items():
            share_below = (rows["volume"] < volume).mean()
            assert share_below == pytest.approx(int(percent) / 100, abs=0.025)
