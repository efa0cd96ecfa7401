"""Target distance, GRP and RCS on a large tumour cohort, beside dummies and oracle."""

from functools import partial

import pandas as pd
from harness import make_planner, parser, run
from tumor_queries import distances, pool, rankings, with_dummies

from ctplan import Panel
from ctplan.datasets import TumorSimulator


def job(label, seed, train_file):
    simulator = TumorSimulator(random_state=seed)
    train = simulator.sample(1000)
    tests = {name: simulator.sample(500, policy=name) for name in ("usual", "shifted")}
    if train_file:
        train = Panel(pd.read_csv(train_file), **vars(simulator.roles))
    planners = with_dummies(make_planner(label, seed), train, seed)
    for policy, test in tests.items():
        for horizon in (1, 6, 12):
            for row in distances(simulator, planners, test, horizon, seed, n_rounds=5):
                yield {"policy": policy, **row}
    for horizon in (2, 4, 8):
        for row in rankings(simulator, planners, tests["usual"], horizon, seed):
            yield {"policy": "usual", **row}


if __name__ == "__main__":
    arguments = parser(__doc__, ["VCIP"], seeds=range(10))
    arguments.add_argument("--train-file", help="a CSV to fit on instead")
    args = arguments.parse_args()
    name = "tumor_planning" + " from file" * bool(args.train_file)
    rows = run(name, partial(job, train_file=args.train_file), args)
    table = pool(rows, ["method", "policy", "horizon"]).swaplevel().sort_index()
    table["over oracle"] = table["planner"] / table["oracle"]
    print(table.round(3).to_string())
