"""CPU time on one thread, in time units, and peak memory, for 1,000 tumour patients."""

from harness import cpu_seconds, make_planner, parser, peak_megabytes, run, time_unit

from ctplan import Range
from ctplan.constraints import Bounds, Budget, Corridor, MaxChange
from ctplan.datasets import TumorSimulator
from ctplan.metrics import draw_windows, paper_candidates

HORIZON = 6


def job(label, seed):
    simulator, planner = TumorSimulator(random_state=seed), make_planner(label, seed)
    train, test = simulator.sample(1000), simulator.sample(1100)
    (windows,) = draw_windows(test, HORIZON, min_history=21, random_state=seed)
    history, treatments, target = windows.history, windows.treatments, windows.target
    candidates = paper_candidates(treatments[:100], random_state=seed)
    one, hundred, thousand = (history[:size] for size in (1, 100, 1000))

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

    # Each call, with the number of subjects that share its cost and its repeats.
    calls = {
        "fit": (lambda: planner.fit(train), 1, 1),
        "plan in batch": (lambda: planner.plan(hundred, target[:100], HORIZON), 100, 5),
        "plan alone": (lambda: planner.plan(one, target[:1], HORIZON), 1, 5),
        "constrained in batch": (lambda: constrained(hundred), 100, 3),
        "constrained alone": (lambda: constrained(one), 1, 3),
        "rank": (
            lambda: planner.score_plans(hundred, candidates, target[:100]),
            100,
            5,
        ),
        "forecast 1,000": (lambda: planner.predict(thousand, treatments[:1000]), 1, 5),
        "score 1,000": (lambda: planner.score(test[:1000]), 1, 1),
    }
    seconds = {
        name: cpu_seconds(call, repeats) / size
        for name, (call, size, repeats) in calls.items()
    }
    peak = peak_megabytes()
    unit = time_unit()
    yield {
        **{name: value / unit for name, value in seconds.items()},
        "peak MB": peak,
        "seconds a unit": unit,
    }


if __name__ == "__main__":
    rows = run("cost", job, parser(__doc__, ["VCIP"], seeds=[0]).parse_args())
    table = rows.drop(columns="seed").groupby("method", sort=False).median()
    print(table.T.to_string(float_format="{:.3g}".format))
