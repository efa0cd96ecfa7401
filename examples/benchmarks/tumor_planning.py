"""Target distance, GRP and RCS on tumours, beside the dummies and the oracle."""

from functools import partial

import numpy as np
import pandas as pd
from harness import make_planner, parser, run

from ctplan import DummyPlanner, Panel
from ctplan.datasets import TumorSimulator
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
            yield {"role": role, "value": square, "weight": len(history)}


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
                    "role": role,
                    "value": value,
                    "weight": len(history),
                }


def job(label, seed, gamma, train_file, brief):
    simulator = TumorSimulator(gamma, random_state=seed)
    train = simulator.sample(1000)
    tests = {name: simulator.sample(500, policy=name) for name in ("usual", "shifted")}
    if train_file:
        train = Panel(pd.read_csv(train_file), **vars(simulator.roles))
    planners = {
        "planner": make_planner(label, seed).fit(train),
        "usual care": DummyPlanner(random_state=seed).fit(train),
        "lowest dose": DummyPlanner(strategy="lowest", random_state=seed).fit(train),
    }
    for policy, test in list(tests.items())[: 1 if brief else 2]:
        for horizon in (1, 6, 12):
            for row in distances(
                simulator, planners, test, horizon, seed, 2 if brief else 5
            ):
                yield {"task": f"distance, {policy}", "horizon": horizon, **row}
    for horizon in (4,) if brief else (2, 4, 8):
        for row in rankings(simulator, planners, tests["usual"], horizon, seed):
            yield {"horizon": horizon, **row}


def report(rows):
    rows["total"] = rows["value"] * rows["weight"]
    keys = ["planner", "task", "horizon", "role"]
    sums = rows.groupby(keys)[["total", "weight"]].sum()
    table = (sums["total"] / sums["weight"]).unstack()
    table = table[["planner", "usual care", "lowest dose", "oracle"]]
    is_distance = table.index.get_level_values("task").str.startswith("distance")
    pooled = np.sqrt(table[is_distance])
    pooled["over oracle"] = pooled["planner"] / pooled["oracle"]
    print(
        pooled.round(3).to_string(),
        table[~is_distance].round(3).to_string(),
        sep="\n\n",
    )


if __name__ == "__main__":
    arguments = parser(__doc__, ["VCIP"], seeds=range(10))
    arguments.add_argument("--gamma", type=float, default=4.0)
    arguments.add_argument(
        "--train-file", help="fit on this CSV, not on simulated data"
    )
    arguments.add_argument(
        "--brief",
        action="store_true",
        help="the usual policy only, two origins a patient, and one ranking horizon",
    )
    args = arguments.parse_args()
    name = f"tumor_planning gamma={args.gamma:g}" + " from file" * bool(args.train_file)
    name += " brief" * args.brief
    report(
        run(
            name,
            partial(
                job, gamma=args.gamma, train_file=args.train_file, brief=args.brief
            ),
            args,
        )
    )
