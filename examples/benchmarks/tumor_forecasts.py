"""Counterfactual forecast error on binary tumour treatments, in % of 1,150 cm³."""

from functools import partial

import numpy as np
from harness import BASELINES, make_planner, parser, run

from ctplan import DummyPlanner
from ctplan.datasets import TumorSimulator, tumor_forecast_queries

MAX_VOLUME = 1150.35


def errors(simulator, planners, test, task, seed):
    """Return each forecaster's normalised RMSE at the task's last step."""
    squares, total = dict.fromkeys([*planners, "oracle"], 0.0), 0.0
    for history, plans, volumes, weights in tumor_forecast_queries(
        simulator, test, task, thin_below=300, random_state=seed
    ):
        forecasts = {
            role: planner.predict(history, plans)["volume"]
            .to_numpy()
            .reshape(volumes.shape)[:, -1]
            for role, planner in planners.items()
        }
        forecasts["oracle"] = simulator.outcomes(history, plans)
        for role, forecast in forecasts.items():
            squares[role] += weights @ np.square(forecast - volumes[:, -1])
        total += weights.sum()
    return {role: 100 * np.sqrt(s / total) / MAX_VOLUME for role, s in squares.items()}


def job(label, seed, gamma):
    simulator = TumorSimulator(gamma, treatments="binary", random_state=seed)
    train = simulator.sample(10_000)
    planners = {
        "error": make_planner(label, seed).set_params(max_horizon=6).fit(train),
        "no change": DummyPlanner(random_state=seed).fit(train[:100]),
    }
    for policy in ("unconfounded", "test"):
        for task in ("one step", "sliding", "random"):
            test = simulator.sample(4000, policy=policy)
            yield {"histories": policy, "task": task} | errors(
                simulator, planners, test, task, seed
            )


if __name__ == "__main__":
    arguments = parser(__doc__, ["VCIP", *BASELINES], seeds=(0, 1, 2))
    arguments.add_argument("--gamma", type=float, default=4.0)
    args = arguments.parse_args()
    rows = run(
        f"tumor_forecasts gamma={args.gamma:g}", partial(job, gamma=args.gamma), args
    )
    cells = ["histories", "task"]
    table = rows.pivot_table("error", "planner", cells, sort=False)
    for role in ("no change", "oracle"):
        table.loc[role] = rows.groupby(cells)[role].mean()
    print(table.round(2).to_string())
