"""Bring glucose into range around planned meals, once and then hour by hour."""

import numpy as np

from ctplan import DummyPlanner, Range, VCIPPlanner
from ctplan.constraints import Bounds, Corridor, Fixed
from ctplan.datasets import GlucoseSimulator
from ctplan.metrics import replan

MEALS = [0, 60, 0, 0, 0, 30, 0, 0]
TARGET = Range(100, 130)


def limits(given):
    """The constraints on the hours that are left after the treatments given."""
    meals = MEALS[given.shape[1] :]
    return [
        Fixed("meal", meals),
        Bounds("insulin", high=6),
        Corridor("glucose", low=70),
    ]


simulator = GlucoseSimulator(random_state=0)
train, history = simulator.sample(500), simulator.sample(200).until(24)
planner = VCIPPlanner(random_state=0).fit(train)

at_the_start = limits(np.empty((200, 0, 2)))
plan = planner.plan(history, TARGET, len(MEALS), constraints=at_the_start)
usual = (
    DummyPlanner()
    .fit(train)
    .plan(history, TARGET, len(MEALS), constraints=at_the_start)
)
outcomes = {
    name: simulator.outcomes(history, each.treatments, n_draws=1, random_state=0)
    for name, each in {"usual care": usual, "planned once": plan}.items()
}
outcomes["replanned every hour"] = replan(
    planner, simulator, history, TARGET, len(MEALS), constraints=limits
).outcomes
for name, glucose in outcomes.items():
    inside = (glucose >= TARGET.low) & (glucose <= TARGET.high)
    print(f"{name}: {inside.mean():.0%} in range")
print(f"Stated for planning once: {plan.summary['probability'].mean():.0%}")

what_if = planner.evaluate(history, usual.treatments)
plan.plot(compare={"usual care": what_if}).figure_.savefig("glucose.png", dpi=120)
print("Saved glucose.png")
