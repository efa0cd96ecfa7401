"""The questions that the tumour benchmarks put to planners, and their scores."""

import numpy as np

from ctplan import DummyPlanner
from ctplan.metrics import (
    draw_windows,
    grp_score,
    paper_candidates,
    rcs_score,
    target_distance,
    usual_care_candidates,
)

MIN_HISTORY = 21  # origins from day 20
N_DRAWS = 40


def distances(simulator, planners, test, horizon, seed, n_rounds):
    """Yield each planner's mean squared distance on each round of queries."""
    rounds = draw_windows(
        test, horizon, min_history=MIN_HISTORY, n_rounds=n_rounds, random_state=seed
    )
    for number, (history, _, target) in enumerate(rounds):
        plans = {
            role: planner.plan(history, target, horizon).treatments
            for role, planner in planners.items()
        }
        plans["oracle"] = simulator.oracle(history, target, horizon)
        for role, plan in plans.items():
            reached = simulator.outcomes(
                history, plan, n_draws=N_DRAWS, random_state=[seed, number]
            )
            square = target_distance(reached, target["volume"]) ** 2
            row = {"task": "distance", "horizon": horizon, "role": role}
            yield row | {"value": square, "weight": len(history)}


def rankings(simulator, planners, test, horizon, seed):
    """Yield GRP and RCS for the paper's candidates and for the two harder variants."""
    (windows,) = draw_windows(test, horizon, min_history=MIN_HISTORY, random_state=seed)
    history, real = windows.history, windows.target["volume"].to_numpy()
    candidates = paper_candidates(windows.treatments, random_state=seed)
    swapped = candidates[:, [1, 0, *range(2, candidates.shape[1])]]
    drawn = simulator.outcomes(
        history, swapped[:, 0], n_draws=1, random_state=[seed, 9]
    )
    variants = {
        "paper": (candidates, real),
        "random plan": (swapped, drawn[:, 0]),
        "usual rivals": (usual_care_candidates(windows, test), real),
    }
    for variant, (plans, target) in variants.items():
        misses = np.abs(simulator.outcomes(history, plans) - target[:, None])
        scores = {
            role: planner.score_plans(history, plans, target)
            for role, planner in planners.items()
        }
        for role, score in (scores | {"oracle": -misses}).items():
            metrics = {"GRP": grp_score(score), "RCS": rcs_score(score, misses)}
            for metric, value in metrics.items():
                yield {
                    "task": f"{metric}, {variant}",
                    "horizon": horizon,
                    "role": role,
                    "value": value,
                    "weight": len(history),
                }


def with_dummies(planner, train, seed):
    """Fit a planner and the two target-blind ones, and name them by role."""
    return {
        "planner": planner.fit(train),
        "usual care": DummyPlanner(random_state=seed).fit(train),
        "lowest dose": DummyPlanner(strategy="lowest", random_state=seed).fit(train),
    }


def pool(rows, keys):
    """Average over all queries, with a column for each role."""
    rows = rows.assign(total=rows["value"] * rows["weight"])
    sums = rows.groupby([*keys, "task", "role"], sort=False)[["total", "weight"]].sum()
    means = sums["total"] / sums["weight"]
    is_square = means.index.get_level_values("task") == "distance"
    table = means.mask(is_square, means.abs() ** 0.5).unstack()
    return table[["planner", "usual care", "lowest dose", "oracle"]]
