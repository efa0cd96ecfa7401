"""What each departure from the VCIP paper adds, in turn and when left out alone."""

from harness import make_planner, parser, run
from tumor_queries import distances, pool, rankings, with_dummies

from ctplan.datasets import TumorSimulator

LINEAR = 'transformer__scales="linear"'
LAST_ONLY = "step_likelihood=false"
FITS = (
    f"VCIP {LINEAR} {LAST_ONLY} adjustment=0",
    f"VCIP {LINEAR} {LAST_ONLY}",
    f"VCIP {LAST_ONLY}",
    f"VCIP {LINEAR}",
    "VCIP adjustment=0",
    "VCIP",
)


def job(label, seed):
    simulator = TumorSimulator(random_state=seed)
    planners = with_dummies(make_planner(label, seed), simulator.sample(1000), seed)
    test = simulator.sample(200)
    for objective in ("elbo", "g-formula"):
        planners["planner"].set_params(objective=objective)
        for row in (
            *distances(simulator, planners, test, 6, seed, n_rounds=1),
            *rankings(simulator, planners, test[:100], 4, seed),
        ):
            yield {"objective": objective, **row}


if __name__ == "__main__":
    rows = run("causes", job, parser(__doc__, FITS, seeds=(0, 1)).parse_args())
    table = pool(rows, ["method", "objective"])
    tasks = ["distance", "GRP, paper", "RCS, paper", "RCS, random plan"]
    print(table["planner"].unstack()[tasks].round(3).to_string(), end="\n\n")
    print(table.drop(columns="planner").groupby("task").first().T[tasks].round(3))
