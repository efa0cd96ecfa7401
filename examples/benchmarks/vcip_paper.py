"""The tables and figures of the VCIP paper. Experiments share their fits."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harness import BASELINES, make_planner, parser, run
from published import ADJUSTMENT, DISTANCES, HORIZONS
from tumor_queries import MIN_HISTORY, distances, pool, rankings, with_dummies

from ctplan.datasets import TumorSimulator
from ctplan.metrics import draw_windows, paper_candidates

N_PATIENTS = 200  # The paper tests on 100.
METHODS = ("VCIP", *BASELINES)
BLIND = ["usual care", "lowest dose", "oracle"]


def job(label, seed, gamma):
    simulator = TumorSimulator(gamma, random_state=seed)
    planners = with_dummies(make_planner(label, seed), simulator.sample(1000), seed)
    for policy in ("usual", "shifted"):
        test, rows = simulator.sample(N_PATIENTS, policy=policy), []
        for horizon in HORIZONS[gamma]:
            rows += distances(simulator, planners, test, horizon, seed, n_rounds=1)
        for horizon in (2, 4, 6, 8):
            rows += rankings(simulator, planners, test, horizon, seed)
        yield from ({"policy": policy, **row} for row in rows)
    (windows,) = draw_windows(test[:1], 6, min_history=MIN_HISTORY, random_state=seed)
    history, target = windows.history, windows.target["volume"].to_numpy()
    plans = paper_candidates(windows.treatments, random_state=seed)
    yield {
        "task": "case",
        "scores": planners["planner"].score_plans(history, plans, target)[0].tolist(),
        "misses": np.abs(simulator.outcomes(history, plans) - target)[0].tolist(),
    }


def measure(args, gammas, methods=METHODS):
    return pd.concat(
        run(f"vcip_paper gamma={g}", partial(job, gamma=g), args, methods).assign(
            gamma=g
        )
        for g in args.gammas or gammas
    )


def compare(args, policy, gammas, tasks):
    """Return a row for each method, dummy and the oracle, and a column a horizon."""
    rows = measure(args, gammas)
    rows = rows[(rows["policy"] == policy) & rows["task"].isin(tasks)]
    table = pool(rows.astype({"horizon": int}), ["gamma", "method", "horizon"])
    others = table[BLIND].groupby(["gamma", "horizon", "task"]).first()
    methods = table["planner"].unstack("method")[list(rows["method"].unique())]
    both = methods.join(others).rename_axis(columns="method")
    return both.stack().unstack("horizon")


def distance_table(args, policy, gammas):
    ours = compare(args, policy, gammas, ["distance"]).droplevel("task")
    paper = DISTANCES[policy].unstack().reindex(ours.index)[ours.columns]
    beside = paper.map(lambda value: "" if np.isnan(value) else f" ({value:.2f})")
    print((ours.map("{:.3f}".format, "ignore") + beside).to_string(na_rep=""))


def curves(args, policy, gammas, tasks):
    table = compare(args, policy, gammas, tasks)
    print(table.round(3).to_string())
    panels = table.groupby(["task", "gamma"])
    figure, axes = plt.subplots(
        len(tasks), len(panels) // len(tasks), figsize=(11, 6), layout="constrained"
    )
    for ax, ((task, gamma), panel) in zip(np.ravel(axes), panels, strict=True):
        for (*_, name), line in panel.dropna(axis=1).iterrows():
            style = (
                {"color": "k", "ls": ("--", ":", "-")[BLIND.index(name)]}
                if name in BLIND
                else {}
            )
            ax.plot(line, label=name.split(" max")[0], **style)
        scale = "log" if task == "distance" else "linear"
        ax.set(title=f"{task}, gamma = {gamma}", xlabel="horizon", yscale=scale)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right")
    return figure


def case_study(args):
    """Plot one patient's candidates by score and by true distance."""
    rows = measure(args, [4], ["VCIP", "ACTIN"]).query("task == 'case'")
    figure, ax = plt.subplots(layout="constrained")
    for row in rows.drop_duplicates("method").itertuples():
        ax.scatter(row.misses, pd.Series(row.scores).rank(), s=12, label=row.method)
    ax.set(xlabel="true distance (cm³)", ylabel="rank by score", xscale="log")
    ax.legend()
    return figure


def adjustment_table(args):
    rows = measure(args, [1, 2, 3, 4], list(ADJUSTMENT)).query("policy == 'usual'")
    table = pool(rows.astype({"horizon": int}), ["gamma", "horizon", "method"])
    cells = [(4, tau, f"{name}, paper") for name in ("GRP", "RCS") for tau in (2, 4)]
    cells += [(gamma, 6, "distance") for gamma in (1, 2, 3, 4)]
    table["published"] = pd.Series(
        {
            (gamma, horizon, label, task): value
            for label, values in ADJUSTMENT.items()
            for (gamma, horizon, task), value in zip(cells, values, strict=True)
        }
    )
    print(
        table.dropna(subset="published").swaplevel().sort_index().round(3).to_string()
    )


RANKS = ["GRP, paper", "RCS, paper"]
EXPERIMENTS = {
    "table1": partial(distance_table, policy="usual", gammas=[4]),
    "table2": partial(distance_table, policy="shifted", gammas=[4]),
    "table3": adjustment_table,
    "table5": partial(distance_table, policy="usual", gammas=[1, 2, 3, 4]),
    "table6": partial(distance_table, policy="shifted", gammas=[1, 2, 3, 4]),
    "figure4": partial(curves, policy="usual", gammas=[4], tasks=RANKS),
    "figure5": case_study,
    "figure6": partial(curves, policy="usual", gammas=[1, 2, 3], tasks=["distance"]),
    "figure7": partial(curves, policy="usual", gammas=[1, 2], tasks=RANKS),
    "figure8": partial(curves, policy="usual", gammas=[3, 4], tasks=RANKS),
    "figure9": partial(curves, policy="shifted", gammas=[1, 2], tasks=RANKS),
    "figure10": partial(curves, policy="shifted", gammas=[3, 4], tasks=RANKS),
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("experiment", choices=EXPERIMENTS)
    arguments.add_argument("--gammas", nargs="+", type=int, choices=HORIZONS)
    args = arguments.parse_args()
    if figure := EXPERIMENTS[args.experiment](args):
        figure.savefig(path := args.results / f"{args.experiment}.png")
        print(f"Saved {path}")
