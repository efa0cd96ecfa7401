"""Seconds for every public call, on small and large inputs that nothing is tuned to.

One thread is timed on the CPU's clock and two on the wall's, so run it on an idle
machine with --n-jobs 1. Planners are fitted for two epochs.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from harness import BASELINES, build, make_planner, parser, run
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import ctplan
from ctplan import Hold, Panel, Range, bounds, density
from ctplan.constraints import Budget, Corridor, MaxChange

# Subjects, steps, covariates and horizon; and the rows of a one-time study.
SIZES = {"small": (40, 20, 2, 4, 200), "large": (60, 300, 50, 48, 10_000)}
METHODS = ("VCIP", *BASELINES, "Dummy", *density.__all__, "APID", "BGM")
N_QUERIES, N_CANDIDATES = 5, 20


def ward(n_subjects, n_steps, n_covariates, rng):
    noise = rng.normal(size=(n_covariates + 2, n_subjects, n_steps))
    *covariates, habit, drift = lfilter([1], [1, -0.8], noise)
    dose = (2 + habit / 2 + covariates[0] / 4).clip(0)
    level = drift / 4 + lfilter([0, 1], [1, -0.7], covariates[0] / 2 - dose)
    columns = {f"x{number}": values.ravel() for number, values in enumerate(covariates)}
    grid = pd.MultiIndex.from_product(
        [range(n_subjects), range(n_steps)], names=["id", "t"]
    )
    table = pd.DataFrame(columns, grid).assign(dose=dose.ravel(), level=level.ravel())
    roles = {"treatments": "dose", "outcomes": "level", "covariates": list(columns)}
    return Panel(table, subject="id", time="t", **roles)


def planner_calls(label, size, rng):
    *shape, horizon, _ = SIZES[size]
    panel, planner = ward(*shape, rng), make_planner(label, 0)
    planner.set_params(max_horizon=horizon)
    if hasattr(planner, "max_epochs"):
        planner.set_params(max_epochs=2)
    history = panel[:N_QUERIES]
    plans = rng.uniform(1, 3, (N_QUERIES, N_CANDIDATES, horizon, 1))
    limits = [
        MaxChange("dose", 1),
        Budget("dose", 4 * horizon),
        Corridor("level", high=3),
    ]
    return planner, {
        "fit": lambda: planner.fit(panel),
        "plan one": lambda: planner.plan(history[0], -6, horizon),
        "plan": lambda: planner.plan(history, -6, horizon),
        "constrained": lambda: planner.plan(
            history,
            Hold(Range(-8, -4), start=horizon // 2),
            horizon,
            constraints=limits,
        ),
        "predict": lambda: planner.predict(history, plans[:, 0]),
        "evaluate": lambda: planner.evaluate(history, plans[:, 0], -6),
        "sample": lambda: planner.sample(history, plans[:, 0]),
        "score_plans": lambda: planner.score_plans(history, plans, -6),
        "score": lambda: planner.score(history),
        "diagnose": lambda: planner.diagnose(history),
        "plot": lambda: planner.evaluate(history[0], plans[:1, 0]).plot(),
    }


def one_time_calls(label, size, rng):
    _, _, n_covariates, _, n_rows = SIZES[size]
    X = pd.DataFrame(rng.normal(size=(n_rows, n_covariates)))
    X["treatment"] = (X[0] + rng.logistic(size=n_rows)).rank() > n_rows / 2
    y = X[0] + X[1].abs() * X["treatment"] + rng.gumbel(size=n_rows)
    treatment, some = X["treatment"], y[:1000]
    if label in bounds.__all__:
        model = bounds.BGM() if label == "BGM" else build(bounds, label, 0)
        calls = {
            "fit": lambda: model.fit(treatment, y),
            "predict": lambda: model.predict(y, treatment),
            "predict_bounds": lambda: model.predict_bounds(y, treatment),
            "plot": lambda: model.plot(),
        }
        return model, {
            name: call for name, call in calls.items() if hasattr(model, name)
        }
    model = build(density, label, 0)
    return model, {
        "fit": lambda: model.fit(X, y),
        "score_samples": lambda: model.score_samples(some),
        "sample": lambda: model.sample(10_000),
        "cdf": lambda: model.cdf(some),
        "quantile": lambda: model.quantile(np.arange(1, 10) / 10),
        "probability": lambda: model.probability(0, 1),
        "score": lambda: model.score(X[:1000], some),
        "plot": lambda: model.plot(),
    }


def job(label, seed, threads):
    clock = time.process_time if threads == 1 else time.perf_counter
    is_planner = label not in density.__all__ + bounds.__all__
    torch.set_num_threads(threads)
    for size in SIZES:
        make = planner_calls if is_planner else one_time_calls
        model, calls = make(label, size, np.random.default_rng(seed))
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(threads):
            path = Path(folder) / "model"
            calls |= {
                "save": partial(model.save, path),
                "load": partial(ctplan.load, path),
            }
            for name, call in calls.items():
                start = clock()
                call()
                row = {"planner": is_planner, "size": size, "call": name}
                yield row | {"seconds": clock() - start}
        plt.close("all")


def import_seconds(modules):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    arguments = parser(__doc__, METHODS, seeds=[0])
    arguments.add_argument("--threads", type=int, choices=[1, 2], default=1)
    args = arguments.parse_args()
    rows = run(
        f"calls threads={args.threads}", partial(job, threads=args.threads), args
    )
    for _, part in rows.groupby("planner"):
        table = part.pivot_table("seconds", ["size", "method"], "call", sort=False)
        print(table.to_string(float_format="{:.2f}".format, na_rep=""), end="\n\n")
    for modules in ("torch, sklearn.base, pandas", "ctplan"):
        print(f"import {modules}: {import_seconds(modules):.1f}")
