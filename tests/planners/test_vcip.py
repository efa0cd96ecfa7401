import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ctplan import DummyPlanner, Panel, VCIPPlanner
from ctplan.datasets import FeedbackSimulator, TumorSimulator
from ctplan.metrics import draw_windows, target_distance


def four_step_effect(planner, history):
    low, high = (
        planner.predict(history, np.full((len(history), 4, 1), dose))["y"][3::4].mean()
        for dose in (0.25, 0.75)
    )
    return 2 * (high - low)


@pytest.fixture(scope="module")
def feedback():
    simulator = FeedbackSimulator(random_state=0)
    train, history = simulator.sample(500), simulator.sample(40).until(15)
    return simulator, train, history


@pytest.fixture(scope="module")
def fitted(feedback):
    return VCIPPlanner(max_epochs=20, random_state=0).fit(feedback[1])


def test_the_effect_under_feedback_matches_the_closed_form(feedback, fitted):
    simulator, _, history = feedback
    assert four_step_effect(fitted, history) == pytest.approx(
        simulator.effect(4), rel=0.1
    )


def test_the_papers_loss_alone_is_confounded(feedback):
    simulator, train, history = feedback
    planner = VCIPPlanner(
        step_likelihood=False, max_horizon=4, max_epochs=15, random_state=0
    )
    assert four_step_effect(planner.fit(train), history) > simulator.effect(4) / 2


def test_planning_on_the_elbo_follows_the_target_and_ignores_the_batch(feedback):
    simulator, train, history = feedback
    planner = VCIPPlanner(objective="elbo", max_epochs=10, random_state=0).fit(train)
    low, high = (
        simulator.outcomes(history, np.full((40, 2, 1), a)) for a in (0.9, 0.1)
    )
    more, less = (planner.plan(history, y, 2).treatments["dose"] for y in (low, high))
    assert more.mean() > less.mean() + 0.1
    assert_allclose(
        planner.plan(history[0], low[0], 2).treatments["dose"], more[:2], atol=1e-3
    )


def test_the_treatment_term_enters_the_elbo_in_proportion(feedback):
    _, train, history = feedback
    planner = VCIPPlanner(objective="elbo", max_epochs=3, random_state=0).fit(train)
    candidates, scores = np.random.default_rng(0).random((40, 5, 3, 1)), []
    for weight in (0, 1, 2):
        planner.model_.adjustment = weight
        scores.append(planner.score_plans(history, candidates, 0.0))
    assert np.abs(scores[1] - scores[0]).mean() > 0.01
    assert_allclose(scores[2] - scores[1], scores[1] - scores[0], atol=1e-3)


def test_a_treatment_that_acts_on_its_own_row_gives_the_same_plan(feedback):
    _, train, history = feedback

    def moved_down(panel):
        table = panel.table.assign(dose=panel.table.groupby("subject")["dose"].shift())
        return Panel(table, **vars(panel.roles) | {"treatment_timing": "before"})

    planner = VCIPPlanner(max_epochs=2, random_state=0)
    after = planner.fit(train).plan(history, 0.0, 3)
    before = planner.fit(moved_down(train)).plan(moved_down(history), 0.0, 3)
    pd.testing.assert_frame_equal(after.trajectory, before.trajectory)
    assert_allclose(before.treatments - after.treatments, [[0, 1, 0]] * 120)


def test_a_gap_before_the_origin_is_bridged_by_the_model(feedback, fitted):
    simulator, _, history = feedback
    table, plans = history.table.copy(), np.full((40, 1, 1), 0.5)
    table.loc[history.last_rows, "y"] = np.nan
    error = fitted.predict(table, plans)["y"] - simulator.outcomes(history, plans)
    assert error.abs().mean() < 0.25  # carrying the last reading forward gives 0.7


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_tumour_plans_come_much_nearer_than_usual_care(kind):
    simulator = TumorSimulator(treatments=kind, random_state=0)
    train, test = simulator.sample(300), simulator.sample(60)
    ((history, _, target),) = draw_windows(test, 4, min_history=21, random_state=0)
    distances = []
    for planner in (VCIPPlanner(max_epochs=30, random_state=0), DummyPlanner()):
        plan = planner.fit(train).plan(history, target, 4).treatments
        reached = simulator.outcomes(history, plan)
        distances.append(target_distance(reached / target["volume"], 1))
        assert kind == "continuous" or set(plan["radio"]) <= {0, 1}
        assert planner.score(test) > -1e-4
    assert distances[0] < distances[1] / 4
