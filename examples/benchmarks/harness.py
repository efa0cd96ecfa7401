"""Running benchmark jobs in parallel, resumably, and timing them."""

import argparse
import json
import resource
import statistics
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import torch
from joblib import Parallel, delayed, parallel_config

import ctplan

REPORTED_SEEDS = (0, 1, 2, 3, 4)
"""Defaults are tuned on seeds from 100 up, never on these."""


_UNCORRECTED = "forecast_covariates=false head_reads_current=false"
BASELINES = ("RMSN", "CRN", "GNet", "CT", "EDCT", "ACTIN", "MSM max_imbalance=null")
PUBLISHED = (
    *(f"{name} {_UNCORRECTED}" for name in ("RMSN", "CRN", "CT", "EDCT")),
    *(f"{name} head_reads_current=false" for name in ("GNet", "ACTIN")),
    "MSM max_imbalance=null cumulative=true",
)
"""The same methods without the corrections. G-Net and ACTIN always had the first."""


def build(module, label, seed, suffix=""):
    """Build an estimator from a label such as ``TARNet hidden_size=8``."""
    name, *settings = label.split()
    pairs = (setting.split("=") for setting in settings)
    estimator = getattr(module, name + suffix)(random_state=seed)
    return estimator.set_params(**{key: json.loads(value) for key, value in pairs})


def make_planner(label, seed):
    return build(ctplan, label, seed, "Planner")


def parser(description, methods=None, seeds=REPORTED_SEEDS):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--methods", nargs="+", default=methods)
    arguments.add_argument("--seeds", nargs="+", type=int, default=seeds)
    arguments.add_argument("--n-jobs", type=int, default=2)
    arguments.add_argument("--results", type=Path, default="benchmark_results")
    arguments.add_argument("--scheduler", help="the address of a Dask scheduler")
    return arguments


def run(name, job, args, methods=None):
    """Call ``job(label, seed)`` for each pair whose rows are not on disk yet.

    `methods` are the labels to use if the command line names none.
    """
    folder = args.results / name
    folder.mkdir(parents=True, exist_ok=True)
    paths = {
        (label, seed): folder / f"{label} {seed}.json".replace('"', "")
        for seed in args.seeds
        for label in args.methods or methods
    }
    with _backend(args.scheduler):
        parallel = Parallel(args.n_jobs, batch_size=1, return_as="generator_unordered")
        for key, rows in parallel(
            delayed(_call)(job, key) for key, path in paths.items() if not path.exists()
        ):
            partial = paths[key].with_suffix(".partial")
            partial.write_text(json.dumps(rows))
            partial.replace(paths[key])
    return pd.DataFrame(
        {"method": label, "seed": seed, **row}
        for (label, seed), path in paths.items()
        for row in json.loads(path.read_text())
    )


@contextmanager
def _backend(scheduler):
    if scheduler is None:
        yield
        return
    from distributed import Client

    with Client(scheduler), parallel_config(backend="dask"):
        yield


def _call(job, key):
    torch.set_num_threads(1)
    return key, list(job(*key))


def cpu_seconds(function, repeats=1):
    """The median CPU time of a call."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return statistics.median(times)


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def time_unit(repeats=5):
    """The CPU seconds of a fixed LSTM job, by which costs carry across machines."""
    torch.set_num_threads(1)
    network, inputs = torch.nn.LSTM(8, 32, batch_first=True), torch.randn(256, 60, 8)
    adam = torch.optim.Adam(network.parameters())

    def hundred_updates():
        for _ in range(100):
            adam.zero_grad()
            outputs, _ = network(inputs)
            outputs.square().mean().backward()
            adam.step()

    return cpu_seconds(hundred_updates, repeats)
