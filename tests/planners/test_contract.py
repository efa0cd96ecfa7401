"""What every planner must do. A planner exported from ctplan is covered at once."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import ctplan
from ctplan import DummyPlanner, Panel

TARGET = {"pressure": 118.0}


def constant(history, mg, walk=False, diet="plain", horizon=3):
    return np.tile(np.array([mg, walk, diet], dtype=object), (len(history), horizon, 1))


def assert_same_plan(first, second):
    a, b = (plan.reset_index(drop=True) for plan in (first, second))
    assert_allclose(a["mg"], b["mg"], atol=0.1)  # 0.1% of the range
    assert_frame_equal(a[["date", "walk", "diet"]], b[["date", "walk", "diet"]])


def test_the_plan_moves_with_the_target(learner, history):
    doses = []
    for target in (118.0, 122.0):
        plan = learner.plan(history, {"pressure": target}, 3)
        assert_allclose(plan.summary["pressure"], target, atol=0.15)
        assert plan.summary["reachable"].all()
        doses.append(plan.treatments.groupby(["site", "id"])["mg"].sum())
    assert (doses[0] > doses[1]).all()


def test_the_ranking_moves_with_the_target(learner, history):
    candidates = np.stack([constant(history, 5), constant(history, 95)], axis=1)
    for target, best in ((125.0, 0), (115.0, 1)):
        scores = learner.score_plans(history, candidates, {"pressure": target})
        assert (scores.argmax(axis=1) == best).all()


def test_each_kind_of_treatment_has_its_known_effect(learner, history):
    def pressure(**treatments):
        plan = constant(history, horizon=1, **{"mg": 30} | treatments)
        return learner.predict(history, plan)["pressure"].mean()

    assert pressure(mg=80) - pressure() == pytest.approx(-2, abs=0.4)
    assert pressure(walk=True) - pressure() == pytest.approx(-1, abs=0.3)
    assert pressure(diet="rich") - pressure() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("n_readings", [0, 1, 30])
def test_a_forecast_after_a_long_gap_stays_sound(learner, history, n_readings):
    # Under these treatments pressure settles at 120, whatever it last was.
    weeks = history[0].table.iloc[[0] * 60].assign(mg=50, walk=False, diet="plain")
    weeks["date"] += pd.to_timedelta(np.arange(60), unit="W")
    readings = {"pressure": 120.0, "weight": 70.0, "stress": 0.0}
    weeks = weeks.assign(**readings).reset_index(drop=True)
    weeks.loc[n_readings:, list(readings)] = np.nan
    forecast = learner.predict(weeks, constant([0], 50)).iloc[-1]
    assert forecast["pressure"] == pytest.approx(120, abs=1.5)
    assert forecast["pressure_low"] < 120 < forecast["pressure_high"]


def test_a_gap_is_bridged_as_it_would_be_alone(learner, history):
    table = history.table
    ages = table.groupby(["site", "id"]).cumcount(ascending=False)
    stale = table.assign(pressure=table["pressure"].where(ages >= 3 * table["id"]))
    together = learner.predict(stale, constant(history, 50)).groupby(["site", "id"])
    for subject, rows in stale.groupby(["site", "id"]):
        alone = learner.predict(rows, constant([subject], 50))
        own = together.get_group(subject).reset_index(drop=True)
        assert_frame_equal(own, alone, atol=1e-3)


def test_two_outcomes_are_planned_together(learner, history):
    wanted = learner.predict(history, constant(history, 70, diet="rich"))
    target = wanted.groupby(["site", "id"])[["pressure", "weight"]].last()
    summary = learner.plan(history, target, 3).summary
    assert_allclose(summary[target.columns], target, atol=0.25)


def test_an_impossible_target_is_not_reachable(planner, history):
    plan = planner.plan(history, {"pressure": 50}, 3)
    assert not plan.summary["reachable"].any()
    assert plan.treatments["mg"].between(0, 100).all()


def test_results_are_in_the_users_names_and_units(planner, history):
    plan = planner.plan(history.table, TARGET, 3)
    assert list(plan.treatments) == ["site", "id", "date", "mg", "walk", "diet"]
    assert plan.treatments["walk"].dtype == bool
    assert set(plan.treatments["diet"]) <= {"plain", "low salt", "rich"}
    assert plan.summary.index.equals(history.subjects)
    origins = history.table["date"].take(history.last_rows)
    assert_array_equal(plan.treatments["date"][::3], origins)
    assert_array_equal(plan.trajectory["date"][2::3], origins + pd.Timedelta(weeks=3))
    shuffled = plan.treatments.sample(frac=1, random_state=0)
    assert_frame_equal(planner.predict(history, shuffled), plan.trajectory, atol=1e-3)


def test_candidates_may_be_a_table(planner, history):
    dates = planner.plan(history, TARGET, 3).treatments.assign(walk="no", diet="Plain")
    table = pd.concat(dates.assign(mg=mg, candidate=mg) for mg in (90, 10))
    array = np.stack([constant(history, 10), constant(history, 90)], axis=1)
    assert_array_equal(
        planner.score_plans(history, table, TARGET),
        planner.score_plans(history, array, TARGET),
    )


def test_score_is_skill_against_no_change(planner, new_patients):
    skill = planner.score(new_patients)
    if isinstance(planner, DummyPlanner):
        assert skill == pytest.approx(0, abs=1e-5)
    else:
        assert 0.6 < skill < 1


def test_intervals_cover_what_they_claim(planner, new_patients):
    rounds = ctplan.metrics.draw_windows(new_patients, 2, n_rounds=8, random_state=0)
    inside = []
    for history, treatments, target in rounds:
        last = planner.predict(history, treatments).groupby(["site", "id"]).last()
        inside += list(
            target["pressure"].between(last["pressure_low"], last["pressure_high"])
        )
    assert np.mean(inside) == pytest.approx(0.9, abs=0.07)


def test_nothing_after_the_origin_matters(planner, history):
    table = history.table.astype({"mg": object})
    table.loc[history.last_rows, ["mg", "diet"]] = ["to do", "undecided"]
    assert_frame_equal(
        planner.plan(table, TARGET, 3).trajectory,
        planner.plan(history, TARGET, 3).trajectory,
    )


def test_later_treatments_do_not_change_earlier_forecasts(planner, history):
    plans = constant(history, 20)
    plans[:, 2, 0] = 100
    longer = planner.predict(history, plans).groupby(["site", "id"]).head(2)
    shorter = planner.predict(history, plans[:, :2])
    assert_frame_equal(longer.reset_index(drop=True), shorter, atol=1e-4)


def test_neither_the_batch_nor_row_order_nor_names_matter(planner, history):
    together = planner.plan(history, TARGET, 3).treatments
    alone = [planner.plan(history[index], TARGET, 3) for index in range(len(history))]
    assert_same_plan(together, pd.concat(plan.treatments for plan in alone))
    table = history.table.sample(frac=1, random_state=0)
    renamed = table.assign(id="patient " + table["id"].astype(str))
    assert_same_plan(together, planner.plan(renamed, TARGET, 3).treatments)


def test_a_history_of_one_row_is_enough(planner, history):
    table = history.table.groupby(["site", "id"]).tail(1)
    assert np.isfinite(planner.plan(table, TARGET, 3).summary["pressure"]).all()


def test_a_seed_repeats_a_fit_and_global_random_state_is_left_alone(
    make, clinic, history
):
    def global_state():
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        return pickle.dumps(states), torch.get_rng_state().tolist()

    before, part = global_state(), clinic[::5]
    shuffled = Panel(part.table.sample(frac=1, random_state=0), **vars(part.roles))
    first, second, other = (
        make(max_epochs=2, random_state=seed).fit(panel).predict(history)
        for seed, panel in ((0, part), (0, shuffled), (None, part))
    )
    assert_frame_equal(first, second, check_exact=True)
    assert not first.equals(other)
    assert global_state() == before


def test_pickle_and_clone(planner, history):
    restored = pickle.loads(pickle.dumps(planner))
    assert_frame_equal(
        restored.plan(history, TARGET, 3).trajectory,
        planner.plan(history, TARGET, 3).trajectory,
        check_exact=True,
    )
    assert clone(planner).get_params() == planner.get_params()
    with pytest.raises(NotFittedError, match="Call fit with a Panel"):
        clone(planner).plan(history, TARGET, 3)


def test_bad_training_input_is_explained(make, clinic):
    planner = make()
    with pytest.raises(TypeError, match=r"Expected a Panel.*Wrap it"):
        planner.fit(clinic.table)
    with pytest.raises(ValueError, match=r"'walk' never varies.*Remove it"):
        planner.fit(Panel(clinic.table.assign(walk=True), **vars(clinic.roles)))
    renamed = clinic.table.rename(columns={"weight": "support"})
    with pytest.raises(ValueError, match=r"'support' has the name of.*Rename it"):
        planner.fit(Panel(renamed, **vars(clinic.roles) | {"outcomes": "support"}))
    with pytest.raises(ValueError, match="at least two subjects"):
        planner.fit(clinic[0])
    with pytest.raises(ValueError, match="'max_horizon' parameter"):
        planner.set_params(max_horizon=0).fit(clinic)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="stress"), "missing the column 'stress'. Add it"),
        (lambda t: pd.concat([t, t[:1].assign(mg=1.5)]), "repeated rows.*Keep one"),
        (lambda t: t.assign(mg=np.inf), "'mg' has an infinite value.*Replace it"),
        (lambda t: t.assign(date=range(len(t))), "Keep times as they were"),
    ],
)
def test_a_bad_history_is_explained(planner, history, spoil, message):
    with pytest.raises(ValueError, match=message):
        planner.plan(spoil(history.table), TARGET, 3)


@pytest.mark.parametrize(
    ("target", "horizon", "message"),
    [
        ({"pressure": pd.Series({(7, 7): 1.0})}, 3, r"unknown subject \(7, 7\). Index"),
        ({"pressure": pd.Series({(0, 0): 1.0})}, 3, r"\(0, 1\) has no target"),
        ({"pressure": np.nan}, 3, "missing or infinite"),
        ({"presure": 1}, 3, "Did you mean 'pressure'"),
        (120, 3, "several outcomes"),
        (TARGET, 4, "from 1 to 3.*larger max_horizon"),
        (TARGET, 0, "from 1 to 3"),
    ],
)
def test_a_bad_question_is_explained(planner, history, target, horizon, message):
    with pytest.raises(ValueError, match=message):
        planner.plan(history, target, horizon)


def test_bad_treatments_are_explained(planner, history):
    plan = planner.plan(history, TARGET, 3).treatments
    early = plan.assign(date=plan["date"] - pd.Timedelta(weeks=1))
    for treatments, message in (
        (early, "does not follow on from the history"),
        (plan.drop(index=1), "'mg' is missing at step 2"),
        (plan[3:], r"no rows for subject \(0, 0\)"),
        (pd.concat([plan, plan]), "repeat date"),
        (constant(history, 1, diet="keto"), "'keto'.*never seen in training"),
        (np.zeros((6, 3)), r"shape \(6, horizon, 3\)"),
    ):
        with pytest.raises(ValueError, match=message):
            planner.predict(history, treatments)
    with pytest.warns(UserWarning, match="Check the units"):
        planner.predict(history, constant(history, 5000))
