import matplotlib.pyplot as plt
import pytest
from numpy.testing import assert_allclose

from ctplan import DummyPlanner, Panel
from ctplan.datasets import FeedbackSimulator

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


def test_it_draws_on_given_axes(plan):
    figure, axes = plt.subplots(2)
    assert plan.plot(ax=axes).figure_ is figure
    with pytest.raises(ValueError, match="must hold 2 Axes"):
        plan.plot(ax=axes[0])
    with pytest.raises(ValueError, match="no subject 9"):
        plan.plot(9)
