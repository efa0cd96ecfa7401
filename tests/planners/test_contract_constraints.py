"""What every planner must do with ranges, constraints and uncertainty."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ctplan import Hold, Range
from ctplan.constraints import Bounds, Budget, Corridor, Fixed, Levels, MaxChange

LOW = {"pressure": 112.0}


def values(plan, name):
    return plan.treatments[name].to_numpy().reshape(len(plan.summary), -1)


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), chosen=st.sets(st.integers(0, 8), min_size=2))
def test_no_constraint_is_ever_violated(planner, history, seed, chosen):
    """Each set is built around a witness plan, so it can be satisfied."""
    rng, size = np.random.default_rng(seed), len(history)
    levels = np.sort(rng.choice(np.arange(0, 101, 2.5), 4, replace=False))
    witness = rng.choice(levels, (size, 3))
    last = history.table["mg"].to_numpy()[history.last_rows - 1, None]
    slack = rng.choice([0, 3.3], (4, size))
    low, high = witness.min(axis=1) - slack[0], witness.max(axis=1) + slack[1]
    change = np.abs(np.diff(witness, prepend=last)).max(axis=1) + slack[2]
    budget, decided = witness.sum(axis=1) + slack[3], rng.random((size, 3)) < 0.3
    checks = [
        (
            Bounds("mg", low, pd.Series(high, history.subjects)[::-1]),
            lambda a: (low <= a.T) & (high >= a.T),
        ),
        (Levels("mg", levels), lambda a: np.isin(a, levels)),
        (
            MaxChange("mg", change),
            lambda a: change + 1e-9 >= np.abs(np.diff(a, prepend=last)).T,
        ),
        (Budget("mg", budget), lambda a: a.sum(axis=1) <= budget + 1e-9),
        (
            Fixed("mg", np.where(decided, witness, np.nan)),
            lambda a: (a == witness)[decided],
        ),
        (Budget("walk", 1), lambda a: a.sum(axis=1) <= 1),
        (Fixed("walk", {3: "yes"}), lambda a: a[:, 2]),
        (Levels("diet", ["plain", "RICH"]), lambda a: a != "low salt"),
        (Fixed("diet", [None, "rich", None]), lambda a: a[:, 1] == "rich"),
    ]
    checks = [checks[index] for index in chosen]
    target = {"pressure": [rng.uniform(112, 128), Hold(Range(high=119))][seed % 2]}
    plan = planner.plan(history, target, 3, constraints=[pair[0] for pair in checks])
    for constraint, holds in checks:
        assert holds(values(plan, constraint.name)).all(), constraint


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (
            [Bounds("mg", low=40), MaxChange("mg", 100), Budget("mg", 100)],
            r"satisfy Bounds\('mg', 40, None\) together with Budget\('mg', 100\)\.",
        ),
        ([Levels("mg", [10, 20]), Fixed("mg", 15)], r"Levels.*together with Fixed"),
        ([Fixed("mg", [0, 90, None]), MaxChange("mg", 80)], r"Fixed.*with MaxChange"),
        ([Bounds("mg", low=500)], "can take 0 to 100"),
        ([Bounds("mg", 5, 1)], "low above high"),
        ([Budget("diet", 1)], "unordered options"),
        ([Levels("diet", ["keto"])], "never seen in training"),
        ([Bounds("pressure", 1)], "not a treatment.*use Corridor"),
        ([Corridor("mg", 1)], "not an outcome.*use Bounds"),
        ([Fixed("mg", [1, 2])], r"shape \(3,\)"),
        ([Fixed("mg", {0: 1})], "Steps count from 1"),
    ],
)
def test_bad_constraints_are_named(planner, history, constraints, message):
    with pytest.raises(ValueError, match=message):
        planner.plan(history, LOW, 3, constraints=constraints)


def test_fixed_values_may_be_part_of_a_table(planner, history):
    decided = (
        planner.plan(history, LOW, 3).treatments.loc[[1, 9]].assign(mg=[12.3, 45.6])
    )
    plan = planner.plan(history, LOW, 3, constraints=[Fixed("mg", decided)])
    assert plan.treatments.loc[[1, 9], "mg"].tolist() == [12.3, 45.6]


def test_a_range_is_met_with_its_stated_probability(learner, history):
    plan = learner.plan(history, {"pressure": Hold(Range(117, 119), start=2)}, 3)
    assert plan.summary["reachable"].all()
    samples = learner.sample(history, plan.treatments, 2000)
    paths = samples["pressure"].to_numpy().reshape(len(history), 2000, 3)
    met = (np.abs(paths[..., 1:] - 118) < 1).all(axis=2).mean(axis=1)
    assert_allclose(plan.summary["probability"], met, atol=0.04)
    assert met.mean() > 0.7
    assert learner.plan(history, LOW, 3).summary["probability"].isna().all()


def test_a_corridor_is_kept_or_the_plan_says_that_it_is_not(learner, history):
    kept = learner.plan(history, LOW, 3, constraints=[Corridor("pressure", low=117)])
    chances = kept.summary["corridor_probability"]
    assert 0.9 <= chances.min() <= chances.median() < 0.93
    assert not kept.summary["reachable"].any()
    broken = learner.plan(
        history, {"pressure": 120}, 3, constraints=[Corridor("weight", high=50)]
    )
    assert not broken.summary["reachable"].any()


def test_the_cheapest_plan_costs_less(learner, history):
    target = {"pressure": Range(high=121)}
    usual, cheap = (
        learner.plan(history, target, 3, prefer=p) for p in ("usual", {"mg": 1})
    )
    assert cheap.summary["reachable"].all()
    assert cheap.treatments["mg"].sum() < 0.7 * usual.treatments["mg"].sum()


def test_constrained_plans_do_not_depend_on_the_batch(planner, history):
    limits = [MaxChange("mg", 40), Budget("mg", 200), Corridor("pressure", high=124)]
    target = {"pressure": Range(117, 119)}
    together = planner.plan(history, target, 3, constraints=limits)
    for index in (0, 4):
        alone = planner.plan(history[index], target, 3, constraints=limits)
        assert_allclose(values(alone, "mg")[0], values(together, "mg")[index], atol=0.1)


def test_the_diagnostics_agree_with_the_score_and_the_records(learner, new_patients):
    checks = learner.diagnose(new_patients)
    assert checks.backtest["skill"].mean() == pytest.approx(learner.score(new_patients))
    assert checks.backtest.index[-1] == ("weight", 3)
    assert_allclose(checks.coverage["covered"], 0.9, atol=0.08)
    assert_allclose(*checks.natural_course.to_numpy().T, atol=0.35)
    assert checks.overlap.loc[("walk", True), "mean_chance"] == pytest.approx(
        0.4, abs=0.05
    )
