import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from ctplan import Panel, PanelTransformer
from ctplan.datasets import FeedbackSimulator

nan = np.nan
ROLES = {"subject": "id", "time": "t", "treatments": "a", "outcomes": "y"}


def regrid(t, a, y, **options):
    table = pd.DataFrame({"id": 1, "t": t, "a": a, "y": y})
    # A second subject checks that nothing passes from one to the next.
    both = pd.concat([table, table.assign(id=2)])
    panel = Panel(both, **ROLES | {"step": 6, "tolerance": 0} | options)
    first, second = (panel[index].table.drop(columns="id") for index in (0, 1))
    assert_frame_equal(first, second)
    return panel[0]


@pytest.mark.parametrize(("absent", "empty"), [("none", 0), ("unknown", nan)])
def test_doses_add_up_ahead_and_the_last_reading_is_kept(absent, empty):
    panel = regrid(
        [6, 7, 9, 11, 20], [1, 2, nan, 4, 8], [10, 20, 30, nan, nan], absent=absent
    )
    assert panel.table["t"].tolist() == [6, 12, 18, 24]
    assert_allclose(panel.table["a"], [7, empty, 8, empty])
    assert_allclose(panel.table["y"], [10, 30, nan, nan])
    ages = PanelTransformer().fit_transform(panel).padded()["ages"]
    assert_allclose(ages.ravel(), [0, 0.5, 0, 0])


def test_what_an_absent_dose_means_must_be_said():
    with pytest.raises(
        ValueError, match=r"no record of 'a', first for subject 1.*absent="
    ):
        regrid([0, 13], [1, 1], [1, 1])


def test_a_rate_holds_until_its_next_record():
    panel = regrid([0, 3, 4, 16.5, 24], [0.1, 0.7, nan, 0, nan], 1, rates="a")
    assert_allclose(panel.table["a"], [0.4, 0.7, 0.525, 0, 0])
    assert panel.table["a"][1] == 0.7
    late = regrid([3, 12], [2, 2], 1, rates="a", absent="none")
    assert_allclose(late.table["a"], [1, 2, 2])


def test_a_measurement_can_be_an_amount_or_a_rate_of_the_step_before():
    times, values = [0, 2, 6, 9, 12], [1, 4, 2, 6, 0]
    assert_allclose(regrid(times, 1, values, amounts="y").table["y"], [1, 6, 6])
    assert_allclose(regrid(times, 1, values, rates="y").table["y"], [nan, 3, 4])


def test_with_the_other_timing_a_row_covers_the_step_before():
    options = {"treatment_timing": "before", "absent": "unknown"}
    times, given = [0, 2, 6, 9, 12], [1, 4, 1, 6, 0]
    assert_allclose(regrid(times, given, 1, **options).table["a"], [1, 5, 6])
    assert_allclose(regrid(times, given, 1, rates="a", **options).table["a"], [1, 2, 3])


def test_options_keep_the_last_and_flags_keep_a_yes():
    times = [0, 1, 12, 18]
    assert regrid(times, list("xyxx"), 1, absent="none").table["a"].tolist() == [
        "y",
        "none",
        "x",
        "x",
    ]
    flags = regrid(times, ["Yes", "no", "no", "no"], 1, absent="none")
    assert flags.table["a"].tolist() == ["Yes", "no", "no", "no"]


@given(
    st.sets(st.integers(0, 60), min_size=2, max_size=25),
    st.sampled_from([None, 0, 0.2, 0.5]),
)
def test_nothing_measured_after_a_dose_is_known_before_it(times, tolerance):
    times = np.array(sorted(times))
    # A reading is its own time, and a dose has one bit for its time.
    table = regrid(
        times, 2.0 ** np.arange(len(times)), times, absent="none", tolerance=tolerance
    ).table
    assert table["a"].sum() == 2 ** len(times) - 1
    for known, bits in zip(table["y"].ffill(), table["a"].astype(int), strict=True):
        given = times[(bits >> np.arange(len(times))) % 2 == 1]
        assert not (known > given).any()


def test_regular_visits_with_jitter_keep_their_rows():
    panel = FeedbackSimulator(random_state=0).sample(5)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(panel.table))
    table = panel.table.assign(step=panel.table["step"] + jitter)
    restored = Panel(table, **vars(panel.roles) | {"step": 1})
    assert_frame_equal(restored.table, panel.table, check_dtype=False)


def test_daily_steps_follow_the_local_clock_across_its_change():
    times = pd.to_datetime(["2024-03-30 23:30", "2024-03-31 23:30"]).tz_localize(
        "Europe/Paris"
    )
    table = regrid(times, [1, 2], [3, 4], step="1D").table
    assert table["t"].dt.strftime("%d %H:%M").tolist() == [
        "30 00:00",
        "31 00:00",
        "01 00:00",
    ]
    assert_allclose(table[["a", "y"]], [[1, nan], [2, 3], [nan, 4]])


def test_a_mistyped_year_is_refused_before_the_grid_is_built():
    times = pd.to_datetime(["2024-01-01", "2204-01-02"])
    with pytest.raises(ValueError, match=r"2204-01-02.*Correct the time"):
        regrid(times, 1, 1, step="1s")


def events(rows, **options):
    log = pd.DataFrame(rows, columns=["t", "what", "value"]).assign(id=1, age=50)
    columns = {"variable": "what", "value": "value", "static": "age", "absent": "none"}
    return Panel.from_events(log, **ROLES | columns | {"step": 6} | options)


def test_an_event_log_gives_the_same_panel_as_its_table():
    rows = [
        (7, "a", "002"),
        (7, "a", 3),
        (7, "a", 3),
        (7, "y", 9),
        (1, "note", "ill"),
        (0, "y", 5),
    ]
    expected = regrid([0, 7], [nan, 5], [5, 9], absent="none")
    assert_frame_equal(events(rows).table, expected.table.assign(age=50))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (
            [(0, "a", 1), (1, "y", "0Hi")],
            {},
            "'y' must hold numbers.*'0Hi' for subject 1",
        ),
        ([(0, "a", 1), (1, "a", "3A"), (1, "y", 1)], {}, "'3A' for subject 1 at t 1"),
        ([(0, "a", 1), (1, "y", 1), (1, "y", 2)], {}, r"t 1, with 1.0 and 2.0 in 'y'"),
        ([(0, "a", 1), (1, "glucose", 1)], {"outcomes": "glucoze"}, "mean 'glucose'"),
    ],
)
def test_a_bad_event_is_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        events(rows, **options)


def test_a_history_may_never_have_had_a_treatment_with_options():
    rows = [(0, "a", "drip"), (6, "a", "pill"), (0, "y", 1), (18, "y", 2)]
    transformer = PanelTransformer().fit(events(rows))
    with pytest.warns(UserWarning, match="No event has 'a'"):
        history = events(rows[2:])
    none = transformer.treatments_[0].labels.index("none")
    assert_allclose(
        transformer.transform(history).treatments.ravel(), [nan, none, none, none]
    )
