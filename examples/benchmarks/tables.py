"""The cost of building and transforming large panels, and of incomplete records."""

import tracemalloc

import numpy as np
import pandas as pd
from harness import cpu_seconds, make_planner, parser, run, time_unit
from tumor_queries import MIN_HISTORY, N_DRAWS

from ctplan import DummyPlanner, Panel, PanelTransformer
from ctplan.datasets import TumorSimulator
from ctplan.metrics import draw_windows, target_distance

HORIZON = 6


def spoil(panel, rng):
    """Remove 30% of the volumes, and move each visit by up to 0.3 days."""
    table = panel.table
    table = table.assign(
        volume=table["volume"].mask(rng.random(len(table)) < 0.3),
        day=table["day"] + rng.uniform(-0.3, 0.3, len(table)),
    )
    return Panel(table, **vars(panel.roles) | {"step": 1})


def incomplete(label, seed):
    simulator, rng = TumorSimulator(random_state=seed), np.random.default_rng(seed)
    train, test = simulator.sample(1000), simulator.sample(500)
    planners = {
        "complete": make_planner(label, seed).fit(train),
        "incomplete": make_planner(label, seed).fit(spoil(train, rng)),
        "usual care": DummyPlanner(random_state=seed).fit(train),
    }
    for history, _, target in draw_windows(
        test, HORIZON, min_history=MIN_HISTORY, n_rounds=5, random_state=seed
    ):
        plans = {"oracle": simulator.oracle(history, target, HORIZON)}
        for name, planner in planners.items():
            seen = spoil(history, rng) if name == "incomplete" else history
            plans[name] = planner.plan(seen, target, HORIZON).treatments
        yield {
            name: target_distance(
                simulator.outcomes(history, plan, n_draws=N_DRAWS, random_state=seed),
                target["volume"],
            )
            for name, plan in plans.items()
        }


def size(n_rows, step, unit):
    panel = TumorSimulator(random_state=0).sample(n_rows // 58)
    table = panel.table.sample(frac=1, random_state=0, ignore_index=True)
    if step:
        table["day"] += np.random.default_rng(0).uniform(-0.3, 0.3, len(table))

    def build():
        roles = vars(panel.roles) | {"step": step}
        PanelTransformer().fit_transform(Panel(table, **roles))

    cost = cpu_seconds(build, repeats=3) / unit
    tracemalloc.start()
    build()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {
        "rows": len(table),
        "irregular": bool(step),
        "units": cost,
        "peak over table": peak / table.memory_usage().sum(),
    }


if __name__ == "__main__":
    rows = run("tables", incomplete, parser(__doc__, ["VCIP"], (0, 1)).parse_args())
    pooled = np.sqrt(np.square(rows.drop(columns=["method", "seed"])).mean())
    print(pooled.round(3).to_string(), end="\n\n")
    unit = time_unit()
    sizes = [size(n, step, unit) for step in (None, 1) for n in (500_000, 5_000_000)]
    print(pd.DataFrame(sizes).round(2))
