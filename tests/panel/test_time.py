import numpy as np
import pandas as pd
import pytest

from ctplan import Panel
from ctplan.panel import TimeGrid, future_table


def panel_at(times):
    table = pd.DataFrame({"id": 1, "t": times, "a": 0.0, "y": 0.0})
    return Panel(table, subject="id", time="t", treatments="a", outcomes="y")


@pytest.mark.parametrize(
    "times",
    [
        pd.Index(np.arange(8) * 7 + 3),
        pd.Index(np.round(np.arange(8) * 0.1 + 0.05, 2)),
        pd.date_range("2024-01-30", periods=8),
        pd.date_range("2024-01-01", periods=8, freq="6h"),
        pd.date_range("2024-01-01", periods=8, freq="W"),
        pd.date_range("2024-01-01", periods=8, freq="MS"),
        pd.date_range("2023-11-30", periods=8, freq="ME"),
        pd.date_range("2024-01-01", periods=8, freq="QS"),
        pd.date_range("2024-03-28 09:00", periods=8, tz="Europe/Paris"),
        pd.date_range("2024-03-25 09:00", periods=8, tz="Europe/Paris"),
        pd.date_range("2024-10-27", periods=8, freq="h", tz="Europe/Paris"),
        pd.period_range("2024-01", periods=8, freq="M"),
        pd.timedelta_range(0, periods=8, freq="15min"),
    ],
    ids=lambda times: str(times[1]),
)
def test_gaps_are_counted_and_times_go_on_in_kind(times):
    panel = panel_at(times[[0, 1, 2, 4, 5]])
    grid = TimeGrid.infer(panel)
    assert grid.positions(panel).tolist() == [0, 1, 2, 4, 5]
    ahead = future_table(panel, grid, 1, {"y": np.zeros((1, 2))})["t"]
    assert ahead.tolist() == times[6:].tolist()
    assert ahead.dtype == times.dtype


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 1, 2, 3.4], "t 3.4 comes 1.4 steps.*step=1\\)"),
        (pd.to_datetime(["2024-01-01", "2024-01-02", "2204-01-03"]), "2204.*limits"),
        ([5], "single row"),
    ],
)
def test_times_that_fit_no_grid_are_refused(times, message):
    panel = panel_at(times)
    with pytest.raises(ValueError, match=message):
        TimeGrid.infer(panel).positions(panel)


def test_a_given_step_makes_a_finer_grid():
    panel = panel_at(pd.date_range("2024-01-01", periods=3))
    assert TimeGrid.infer(panel, "12h").positions(panel).tolist() == [0, 2, 4]
