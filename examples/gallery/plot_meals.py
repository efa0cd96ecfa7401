"""
Insulin around a planned meal
=============================

The meal is fixed, insulin comes in whole units, and glucose must stay above 70 mg/dl.
"""

from ctplan import Hold, Range, VCIPPlanner
from ctplan.constraints import Corridor, Fixed, Levels
from ctplan.datasets import GlucoseSimulator

simulator = GlucoseSimulator(random_state=0)
planner = VCIPPlanner(max_epochs=20, random_state=0).fit(simulator.sample(300))

history = simulator.sample(1).until(24)
plan = planner.plan(
    history,
    target=Hold(Range(100, 160), start=5),
    horizon=6,
    constraints=[
        Fixed("meal", [0, 60, 0, 0, 0, 0]),
        Levels("insulin", range(7)),
        Corridor("glucose", low=70, probability=0.95),
    ],
)
plan.summary.round(2)

# %%
# The same meal without insulin, for comparison.

untreated = planner.evaluate(history, plan.treatments.assign(insulin=0))
display = plan.plot(compare={"no insulin": untreated})
