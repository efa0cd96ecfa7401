"""The forecasting tables of the Causal Transformer's paper."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from harness import BASELINES, make_planner, parser, run
from published import ABLATION, ICU_FORECASTS, TUMOR_FORECASTS

from ctplan import DummyPlanner
from ctplan.datasets import ICUSimulator, TumorSimulator, tumor_forecast_queries
from ctplan.metrics import draw_windows

METHODS = ("VCIP", *BASELINES)
HISTORIES = ("unconfounded", "test")
ICU_HORIZONS = (1, 2, 5, 10)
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


def tumor_job(label, seed, gamma, policy):
    simulator = TumorSimulator(gamma, treatments="binary", random_state=seed)
    train = simulator.sample(10_000)
    planners = {
        "error": make_planner(label, seed).set_params(max_horizon=6).fit(train),
        "no change": DummyPlanner(random_state=seed).fit(train[:100]),
    }
    for histories, task in product(HISTORIES, ("one step", "sliding", "random")):
        test = simulator.sample(4000, policy=histories)
        if histories == policy:
            yield {"task": task} | errors(simulator, planners, test, task, seed)


def icu_job(label, seed):
    """Forecast under fair coins. Squared errors are summed over both outcomes."""
    simulator, rng = ICUSimulator(random_state=seed), np.random.default_rng(seed)
    train, test = simulator.sample(800), simulator.sample(200)
    planners = {
        "error": make_planner(label, seed).set_params(max_horizon=10).fit(train),
        "no change": DummyPlanner(random_state=seed).fit(train[:100]),
    }
    outcomes, steps = ["y1", "y2"], np.subtract(ICU_HORIZONS, 1)
    squares = {role: [] for role in (*planners, "oracle")}
    for history, given, _ in draw_windows(test, 10, n_rounds=10, random_state=seed):
        plans = rng.integers(2, size=given.shape)
        truth = simulator.trajectories(history, plans, n_draws=1, random_state=rng)
        forecasts = {
            role: each.predict(history, plans)[outcomes].to_numpy().reshape(-1, 10, 2)
            for role, each in planners.items()
        }
        forecasts["oracle"] = simulator.trajectories(history, plans).mT
        for role, forecast in forecasts.items():
            scaled = (forecast - truth[:, 0].mT) / train.table[
                outcomes
            ].std().to_numpy()
            squares[role].extend(np.square(scaled).sum(axis=2)[:, steps])
    table = pd.DataFrame(
        {role: np.mean(s, axis=0) ** 0.5 for role, s in squares.items()}
    )
    yield from table.assign(horizon=ICU_HORIZONS).to_dict("records")


def tumor_rows(args, gammas, methods):
    parts = []
    for gamma in args.gammas or gammas:
        job = partial(tumor_job, gamma=gamma, policy=args.histories)
        rows = run(f"ct_paper gamma={gamma} {args.histories}", job, args, methods)
        parts.append(rows.assign(gamma=gamma))
    return pd.concat(parts)


def tumor(args):
    published = {
        (name, task, gamma): value
        for (task, name), values in TUMOR_FORECASTS.items()
        for gamma, value in enumerate(values)
    }
    return tumor_rows(args, range(5), METHODS), ["task", "gamma"], published


def ablation(args):
    cells = [(task, gamma) for task in ("one step", "random") for gamma in (1, 4)]
    published = {
        (name, *cell): value
        for name, values in ABLATION.items()
        for cell, value in zip(cells, values, strict=True)
    }
    rows = tumor_rows(args, (1, 4), list(ABLATION)).query("task != 'sliding'")
    return rows, ["task", "gamma"], published


def icu(args):
    published = {
        (name, horizon): value
        for name, values in ICU_FORECASTS.items()
        for horizon, value in zip(ICU_HORIZONS, values, strict=True)
    }
    return run("ct_paper icu", icu_job, args, METHODS), ["horizon"], published


EXPERIMENTS = {"tumor": tumor, "ablation": ablation, "icu": icu}


if __name__ == "__main__":
    arguments = parser(__doc__, seeds=(0, 1, 2))
    arguments.add_argument("experiment", choices=EXPERIMENTS)
    arguments.add_argument("--gammas", nargs="+", type=int, choices=range(5))
    arguments.add_argument("--histories", choices=HISTORIES, default=HISTORIES[0])
    args = arguments.parse_args()
    rows, cells, published = EXPERIMENTS[args.experiment](args)
    rows["method"] = rows["method"].str.removesuffix(" max_imbalance=null")
    means = rows.groupby(["method", *cells], sort=False)["error"].mean()
    beside = [
        f" ({published[key]:.2f})" if key in published else "" for key in means.index
    ]
    table = (means.map("{:.2f}".format) + beside).unstack(cells)
    for role in ("no change", "oracle"):
        table.loc[role] = rows.groupby(cells)[role].mean().map("{:.2f}".format)
    print(table.sort_index(axis=1).to_string())
