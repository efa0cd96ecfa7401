"""Time and memory as the cohort grows, and the gain from a second worker.

Run it on an idle machine: the second part measures wall time.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import torch
from harness import cpu_seconds, peak_megabytes, time_unit
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV

from ctplan import VCIPPlanner
from ctplan.datasets import TumorSimulator
from ctplan.metrics import make_grp_scorer


def cohort(size):
    torch.set_num_threads(1)
    panel = TumorSimulator(random_state=0).sample(size)
    planner = VCIPPlanner(batch_size=64, patience=1000, random_state=0)
    planner.set_params(max_epochs=1).fit(panel[:100])  # The first fit imports more.
    # Enough epochs that the rest of a fit, which is subtracted, adds little noise.
    more = max(4, 80_000 // size)
    short, long = (
        cpu_seconds(lambda n=n: planner.set_params(max_epochs=n).fit(panel))
        for n in (1, 1 + more)
    )
    history, unit = panel.until(30), time_unit()
    return {
        "subjects": size,
        "units an epoch": (long - short) / more / unit,
        "units to plan": cpu_seconds(lambda: planner.plan(history, 1.0, 2)) / unit,
        "peak MB": peak_megabytes(),
    }


def workers():
    """Yield the wall time of a search and of a cohort's plans, on each backend."""
    import dask
    from distributed import Client, LocalCluster

    # By default workers hand freed memory back at once, which halves torch's speed.
    dask.config.set(
        {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    )

    panel = TumorSimulator(random_state=0).sample(4096)
    planner = VCIPPlanner(max_epochs=20, random_state=0).fit(panel[:500])

    def measure(backend, n_jobs):
        grid, scorer = {"hidden_size": [24, 32]}, make_grp_scorer(4)
        search = GridSearchCV(
            planner, grid, scoring=scorer, cv=2, refit=False, n_jobs=n_jobs
        )
        history = panel.until(30)
        with parallel_config(backend):
            search.fit(panel[:20])  # Starts the workers.
            start = time.perf_counter()
            search.fit(panel[:1000])
            middle = time.perf_counter()
            plan = planner.set_params(n_jobs=n_jobs).plan(history, 1.0, 6)
        planner.set_params(n_jobs=None)
        return {
            "backend": backend,
            "search, s": middle - start,
            "plans, s": time.perf_counter() - middle,
            "best score": search.best_score_,
            "mean dose": plan.treatments["chemo"].mean(),
        }

    yield measure("sequential", 1)
    yield measure("loky", 2)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    loopback["scheduler_kwargs"] = {"dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
    ):
        yield measure("dask", 2)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("part", choices=["cohort", "workers"])
    torch.set_num_threads(1)
    if arguments.parse_args().part == "cohort":
        # A new process each time, so that each has its own peak of memory.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            rows = list(pool.map(cohort, [1000, 10_000, 100_000]))
    else:
        rows = list(workers())
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.8g}".format))
