"""The estimated effect of one more unit of dose for four steps, under feedback."""

from functools import partial

import numpy as np
from harness import BASELINES, PUBLISHED, make_planner, parser, run

from ctplan.datasets import FeedbackSimulator

HORIZON = 4


def job(label, seed, mild):
    settings = {"confounding": 0.5, "treatments": "binary"} if mild else {}
    simulator = FeedbackSimulator(**settings, random_state=seed)
    planner = make_planner(label, seed).set_params(max_horizon=HORIZON)
    planner.fit(simulator.sample(1000))
    history = simulator.sample(500).until(15)
    treated, untreated = (
        planner.predict(history, np.full((500, HORIZON, 1), dose))
        .groupby("subject")["y"]
        .last()
        for dose in (1.0, 0.0)
    )
    yield {"effect": (treated - untreated).mean(), "truth": simulator.effect(HORIZON)}


if __name__ == "__main__":
    arguments = parser(__doc__, ["Dummy", "VCIP", *BASELINES, *PUBLISHED], (0, 1))
    arguments.add_argument("--mild", action="store_true", help="weak, binary feedback")
    args = arguments.parse_args()
    rows = run(
        "feedback_effect" + " mild" * args.mild, partial(job, mild=args.mild), args
    )
    table = rows.groupby("method", sort=False)["effect"].agg(["mean", "min", "max"])
    print(table.assign(truth=rows["truth"].mean()).round(2).to_string())
