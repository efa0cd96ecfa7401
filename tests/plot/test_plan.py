import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ctplan import DummyPlanner, Hold, Panel, Range
from ctplan.constraints import Corridor
from ctplan.datasets import FeedbackSimulator, TumorSimulator

NAME = r"cost $\notacommand$"


@pytest.fixture
def plan():
    table = (
        FeedbackSimulator(random_state=0).sample(5).table.rename(columns={"y": NAME})
    )
    panel = Panel(
        table, subject="subject", time="step", treatments="dose", outcomes=NAME
    )
    yield DummyPlanner().fit(panel).plan(panel, 1.5, 3)
    plt.close("all")


def test_it_draws_the_chosen_subject_with_names_as_plain_text(plan):
    display = plan.plot(2)
    display.figure_.canvas.draw()
    (_, forecast, target), (_, doses) = (ax.lines for ax in display.axes_)
    assert_allclose(forecast.get_ydata(), plan.trajectory[NAME][6:9])
    assert_allclose(doses.get_xydata(), plan.treatments[["step", "dose"]][6:9])
    assert_allclose(target.get_xydata(), [[32, 1.5]])


@pytest.mark.parametrize(("target", "scale"), [(1.0, "log"), (0.0, "linear")])
def test_a_steep_fall_gets_a_log_axis_unless_that_would_hide_a_value(target, scale):
    panel = TumorSimulator(random_state=0).sample(20)
    steepest = panel[panel.table.groupby("patient")["volume"].first().argmax()]
    plan = DummyPlanner().fit(panel).plan(steepest, target, 3)
    assert plan.plot().axes_[0].get_yscale() == scale
    plt.close("all")


def test_it_draws_on_given_axes(plan):
    figure, axes = plt.subplots(2)
    assert plan.plot(ax=axes).figure_ is figure
    with pytest.raises(ValueError, match="must hold 2 Axes"):
        plan.plot(ax=axes[0])
    with pytest.raises(ValueError, match="no subject 9"):
        plan.plot(9)


def test_it_draws_ranges_corridors_and_other_plans(plan):
    panel = plan.history
    planner = DummyPlanner().fit(panel)
    held = planner.plan(
        panel, Hold(Range(high=1), 2), 3, constraints=[Corridor(NAME, -9)]
    )
    display = held.plot(compare={"_none": planner.evaluate(panel, np.zeros((5, 2, 1)))})
    display.figure_.canvas.draw()
    labels = [text.get_text().strip() for text in display.axes_[0].get_legend().texts]
    assert labels == ["measured", "plan", "_none", "corridor", "target"]
    assert [len(line.get_ydata()) for line in display.axes_[1].lines] == [29, 3, 2]


def test_the_diagnostics_are_drawn_from_their_tables(plan):
    diagnostics = DummyPlanner().fit(plan.history).diagnose(plan.history)
    display = diagnostics.plot()
    display.figure_.canvas.draw()
    assert_allclose(display.axes_[0].lines[0].get_ydata(), diagnostics.backtest["rmse"])
    assert len(display.axes_[3].patches) == len(diagnostics.overlap)


def test_users_text_stays_text_in_a_notebook():
    tag = "<script>"
    table = FeedbackSimulator(random_state=0).sample(5).table.rename(columns={"y": tag})
    table["subject"] = tag + table["subject"].astype(str)
    panel = Panel(
        table, subject="subject", time="step", treatments="dose", outcomes=tag
    )
    planner = DummyPlanner().fit(panel)
    for shown in (panel, planner.plan(panel, 0, 2), planner.diagnose(panel)):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert tag not in shown._repr_html_()
        assert tag in repr(shown)
