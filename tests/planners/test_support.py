"""Positivity, on records in which some patients never get a high dose."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ctplan import GNetPlanner, Panel
from ctplan.constraints import Fixed
from ctplan.datasets import FeedbackSimulator
from ctplan.metrics import draw_windows, replan


def records(seed):
    rng, frail = np.random.default_rng(seed), np.arange(400) % 2 == 0
    doses = rng.random((400, 12)) * np.where(frail, 3, 10)[:, None]
    levels = (doses + rng.normal(0, 0.2, doses.shape)).cumsum(axis=1) - doses
    ids, days = np.indices(doses.shape).reshape(2, -1)
    columns = {"mg": doses.ravel(), "level": levels.ravel(), "frail": frail[ids]}
    table = pd.DataFrame({"id": ids, "day": days} | columns)
    return Panel(
        table,
        subject="id",
        time="day",
        treatments="mg",
        outcomes="level",
        static="frail",
    )


@pytest.fixture(scope="module")
def fitted():
    return GNetPlanner(max_horizon=3, max_epochs=12, random_state=0).fit(records(0))


def test_a_plan_stays_within_what_similar_patients_were_given(fitted):
    history = records(1)[:2].until(5)
    target = history.origins().table["level"].to_numpy() + 24
    plan = fitted.plan(history, target, 3)
    frail, robust = plan.treatments.groupby("id")["mg"].mean()
    assert frail < 4.5
    assert robust == pytest.approx(8, abs=0.5)
    assert plan.summary["reachable"].tolist() == [False, True]
    unguarded = fitted.plan(history, target, 3, min_support=0)
    assert unguarded.treatments["mg"][:3].mean() > 6
    assert unguarded.summary["support"][0] == 0


def test_a_plan_from_a_wild_latest_reading_is_not_trusted(fitted):
    table = records(1)[[1, 3, 5]].until(5).table
    target = table.groupby("id")["level"].last() + 15
    table.loc[[5, 8], "level"] = 900  # The first's latest, and an old one of the next.
    target[1] = 915
    with pytest.warns(UserWarning, match="'level' is 900 for subject 1 .* 1 of 3"):
        summary = fitted.plan(table, target, 3).summary
    assert (summary["support"] > 0).tolist() == [False, True, True]
    assert summary["reachable"].tolist() == [False, True, True]


def test_a_decided_dose_outside_the_data_is_kept_but_not_trusted(fitted):
    history = records(1)[0].until(5)
    target = history.table["level"].iloc[-1] + 12
    plan = fitted.plan(history, target, 3, constraints=[Fixed("mg", {1: 9})])
    assert plan.treatments["mg"][0] == 9
    assert not plan.summary["reachable"].item()


def test_the_support_of_real_care_is_uniform(fitted):
    ((history, treatments, _),) = draw_windows(records(1), 3, random_state=0)
    support = fitted.evaluate(history, treatments).summary["support"]
    assert_allclose(support.quantile([0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.1)


def test_replanning_beats_planning_once():
    simulator = FeedbackSimulator(random_state=0)
    planner = GNetPlanner(max_epochs=8, random_state=0).fit(simulator.sample(300))
    history = simulator.sample(200).until(10)
    target = simulator.outcomes(history, np.full((200, 5, 1), 0.5))
    once = planner.plan(history, target, 5).treatments
    reached = simulator.outcomes(history, once, n_draws=1, random_state=0)[:, 0]
    again = replan(planner, simulator, history, target, 5)
    assert_allclose(again.records.origins().table["y"], again.outcomes)
    assert np.std(again.outcomes - target) < 0.85 * np.std(reached - target)
    with pytest.raises(ValueError, match="Fixed changes as the steps go by"):
        replan(planner, simulator, history, target, 5, constraints=[Fixed("dose", 0)])


def test_a_course_that_is_only_ever_given_whole_is_planned_as_one():
    """Everyone has about 10 mg a day for some days, and then none."""
    rng = np.random.default_rng(0)
    doses = rng.uniform(9, 11, (300, 1)) * (
        np.arange(13) < rng.integers(2, 11, (300, 1))
    )
    levels = (doses + rng.normal(0, 0.2, doses.shape)).cumsum(axis=1) - doses
    ids, days = np.indices(doses.shape).reshape(2, -1)
    table = pd.DataFrame(
        {"id": ids, "day": days, "mg": doses.ravel(), "level": levels.ravel()}
    )
    panel = Panel(table, subject="id", time="day", treatments="mg", outcomes="level")
    planner = GNetPlanner(max_epochs=15, random_state=0).fit(panel)
    plan = planner.plan(panel[0].until(0), 40, 12)
    assert plan.summary["reachable"].item()
    assert plan.treatments["mg"].sum() == pytest.approx(40, abs=3)
    assert plan.treatments["mg"][8:].max() < 1
