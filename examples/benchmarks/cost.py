"""CPU time on one thread, in time units, and peak memory, for 1,000 tumour patients."""

import statistics

import pandas as pd
from harness import cpu_seconds, make_planner, parser, peak_megabytes, run, time_unit

from ctplan import Range
from ctplan.constraints import Bounds, Budget, Corridor, MaxChange
from ctplan.datasets import TumorSimulator
from ctplan.metrics import draw_windows, paper_candidates

HORIZON, N_ROUNDS = 6, 7


def job(label, seed):
    simulator, planner = TumorSimulator(random_state=seed), make_planner(label, seed)
    train, test = simulator.sample(1000), simulator.sample(1100)
    (windows,) = draw_windows(test, HORIZON, min_history=21, random_state=seed)
    history, treatments, target = windows.history, windows.treatments, windows.target
    candidates = paper_candidates(treatments[:100], random_state=seed)
    hundred, thousand = history[:100], history[:1000]
    singles = [history[index] for index in range(10)]

    def constrained(panel):
        today = panel.origins().table["volume"].to_numpy()
        limits = [
            Bounds("chemo", high=0.8),
            MaxChange("chemo", 0.3),
            Budget("radio", 2.5),
            Corridor("volume", high=1.2 * today),
        ]
        return planner.plan(
            panel, Range(0.5 * today, 0.7 * today), HORIZON, constraints=limits
        )

    def one_by_one():
        for index, subject in enumerate(singles):
            planner.plan(subject, target[index : index + 1], HORIZON)

    # Each call, with the number of subjects that share its cost.
    calls = {
        "plan in batch": (lambda: planner.plan(hundred, target[:100], HORIZON), 100),
        "plan alone": (one_by_one, len(singles)),
        "constrained in batch": (lambda: constrained(hundred), 100),
        "constrained alone": (lambda: constrained(singles[0]), 1),
        "rank": (lambda: planner.score_plans(hundred, candidates, target[:100]), 100),
        "forecast 1,000": (lambda: planner.predict(thousand, treatments[:1000]), 1),
        "score 1,000": (lambda: planner.score(test[:1000]), 1),
    }
    fit, rounds, units = cpu_seconds(lambda: planner.fit(train)), [], []
    # A shared machine's speed drifts, so the unit is measured again in each round.
    for _ in range(N_ROUNDS):
        units.append(time_unit(repeats=1))
        rounds.append(
            {name: cpu_seconds(call) / n for name, (call, n) in calls.items()}
        )
    unit = statistics.median(units)
    yield {
        "fit": fit / unit,
        **pd.DataFrame(rounds).div(units, axis=0).median(),
        "peak MB": peak_megabytes(),
        "seconds a unit": unit,
    }


if __name__ == "__main__":
    rows = run("cost", job, parser(__doc__, ["VCIP"], seeds=[0]).parse_args())
    table = rows.drop(columns="seed").groupby("method", sort=False).median()
    print(table.T.to_string(float_format="{:.3g}".format))
