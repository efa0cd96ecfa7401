"""Tables as people keep them give the clean table's plan, or a sensible one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ctplan import DummyPlanner, Panel, PanelTransformer, VCIPPlanner

ROLES = {"subject": "id", "time": "day", "treatments": "mg", "outcomes": "y"}
TARGET = {"pressure": 118.0}


def with_blank_rows(table):
    return pd.concat(
        [table, table[:2].astype(object).map(lambda _: " "), table[:0].reindex([0])]
    )


FORMS = [
    lambda t: t.sample(frac=1, random_state=0),
    lambda t: t[t.columns[::-1]].assign(note="seen"),
    lambda t: t.assign(id=t["id"].map("p{:03d}".format)),
    lambda t: t.assign(id=pd.Categorical(t["id"], sorted(set(t["id"]), reverse=True))),
    lambda t: t.assign(
        walk=np.where(t["walk"], np.where(t["mg"] > 50, "YES", "yes"), "No")
    ),
    lambda t: t.assign(date=t["date"].dt.strftime("%Y-%m-%d")),
    lambda t: t.astype({"sex": "category"}),
    lambda t: t.convert_dtypes(),
    lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    lambda t: pd.concat([t, t[::7]]),
    with_blank_rows,
    lambda t: t.set_index(["id", "date"]),
]


@pytest.fixture(scope="module")
def fitted(clinic):
    return VCIPPlanner(max_horizon=2, max_epochs=2, random_state=0).fit(clinic)


@settings(max_examples=40)
@given(st.sets(st.integers(0, len(FORMS) - 1), min_size=1, max_size=5))
def test_every_form_of_a_table_gives_the_same_tensors_and_plan(
    fitted, clinic, history, chosen
):
    def reform(panel):
        table = panel.table
        for index in sorted(chosen):
            table = FORMS[index](table)
        return table

    few = clinic[:30]
    clean, messy = (
        PanelTransformer().fit_transform(panel).padded()
        for panel in (few, Panel(reform(few), **vars(few.roles)))
    )
    for name, tensor in clean.items():
        assert_array_equal(messy[name], tensor)
    plans = (
        fitted.plan(table, TARGET, 2).treatments for table in (history, reform(history))
    )
    assert_array_equal(*(plan[["mg", "walk", "diet"]] for plan in plans))


def records(n_subjects=200, n_days=10, seed=0):
    """Each mg lowers the next y by 0.1, and y keeps 80% of itself."""
    rng = np.random.default_rng(seed)
    doses, y = rng.uniform(0, 10, (n_days, n_subjects)), [rng.normal(size=n_subjects)]
    for dose in doses[:-1]:
        y.append(0.8 * y[-1] + 0.5 - dose / 10 + rng.normal(0, 0.1, n_subjects))
    days, ids = np.indices(doses.shape).reshape(2, -1)
    return pd.DataFrame({"id": ids, "day": days, "mg": doses.ravel(), "y": np.ravel(y)})


def fit(table, max_epochs=20, **roles):
    planner = VCIPPlanner(
        max_horizon=2, max_epochs=max_epochs, batch_size=16, random_state=0
    )
    return planner.fit(Panel(table, **ROLES | roles))


@pytest.mark.parametrize(
    "write",
    [
        lambda d: (pd.Timestamp("2024-02-24") + pd.to_timedelta(d, "D")).strftime(
            "%Y-%m-%d"
        ),
        lambda d: (pd.Timestamp("2024-02-24") + pd.to_timedelta(d, "D")).date,
        lambda d: (pd.Timestamp("2024-02-24") + pd.to_timedelta(d, "h")).strftime(
            "%Y-%m-%dT%H:%M+00:00"
        ),
    ],
)
def test_times_come_back_as_they_were_written(write):
    table = records(10)
    planner = DummyPlanner().fit(
        Panel(table.assign(day=write(table["day"].to_numpy())), **ROLES)
    )
    first = table[table["id"] == 0]
    plan = planner.plan(first.assign(day=write(first["day"].to_numpy())), 0, 2)
    assert plan.trajectory["day"].tolist() == list(write(np.array([10, 11])))
    assert planner.predict(plan.history, plan.treatments).equals(plan.trajectory)


@pytest.mark.parametrize(("per_mg", "per_y"), [(1e-3, 1), (1, 1e-9), (1e3, 1e9)])
def test_units_do_not_change_the_plan(per_mg, per_y):
    def plan(table, target):
        return (
            fit(table, max_epochs=3)
            .plan(table[table["id"] < 9], target, 2)
            .treatments["mg"]
        )

    table = records()
    scaled = table.assign(mg=table["mg"] * per_mg, y=table["y"] * per_y)
    assert_allclose(plan(scaled, 0.2 * per_y) / per_mg, plan(table, 0.2), atol=0.01)


def chance(table, share):
    return np.random.default_rng(1).random(len(table)) < share


def one_row(table):
    return (table["id"] == 20) & (table["day"] == 4)


HARD_CASES = {
    "rare outcome": (lambda t: t.assign(y=t["y"].where(chance(t, 0.25))), {}),
    "outcome at the end": (lambda t: t.assign(y=t["y"].where(t["day"] == 9)), {}),
    "drop-outs": (lambda t: t[t["day"] <= t["id"] % 12], {}),
    "idle covariates": (lambda t: t.assign(a=7, b=np.nan), {"covariates": ["a", "b"]}),
    "wild outcome": (lambda t: t.assign(y=t["y"].mask(one_row(t), 1e9)), {}),
    "wild dose": (lambda t: t.assign(mg=t["mg"].mask(one_row(t), 5000)), {}),
    "few long records": (lambda _: records(24, 400), {}),
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_the_effect_survives_a_hard_table(case):
    spoil, roles = HARD_CASES[case]
    table = spoil(records(400))
    planner, history = (
        fit(table, **roles),
        table[(table["day"] <= 7) & (table["id"] < 20)],
    )
    size = history["id"].nunique()
    less, more = (planner.predict(history, np.full((size, 2, 1), mg)) for mg in (3, 7))
    assert (more["y"] - less["y"])[1::2].mean() == pytest.approx(-0.72, rel=0.3)
    target = pd.Series(more["y"][1::2].to_numpy(), history["id"].unique())
    assert planner.plan(history, target, 2).treatments["mg"].mean() == pytest.approx(
        7, abs=1
    )


def test_a_zero_heavy_outcome_is_forecast_on_its_own_scale():
    table, rng = records(400), np.random.default_rng(0)
    risk = 0.6 - table.groupby("id")["mg"].shift().fillna(5) / 20
    table["y"] = rng.gamma(4, 25, len(table)) * (rng.random(len(table)) < risk)
    planner, history = fit(table), table[table["day"] < 8]
    for mg, expected in ((1, 55), (9, 15)):
        forecast = planner.predict(history, np.full((400, 1, 1), mg))
        assert forecast["y"].mean() == pytest.approx(expected, rel=0.3)
        assert (forecast["y_low"] >= 0).all()


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        (
            {"name": lambda t: "n" + t["id"].astype(str)},
            {"static": "name"},
            "200 different labels",
        ),
        (
            {"mg": lambda t: t["mg"].round().astype(str) + " mg"},
            {},
            "must hold numbers",
        ),
        (
            {"mg": lambda t: t["mg"].astype(str).str.replace(".", ",")},
            {},
            "must hold numbers",
        ),
        (
            {"day": lambda t: 20240125 + t["day"] + 69 * (t["day"] > 6)},
            {},
            "look like dates",
        ),
        (
            {"id": lambda t: t["id"].astype(str).mask(one_row(t), "20 ")},
            {},
            "'20' and '20 '",
        ),
    ],
)
def test_an_ambiguous_table_is_refused(columns, roles, message):
    with pytest.raises(ValueError, match=message):
        fit(records().assign(**columns), **roles)
