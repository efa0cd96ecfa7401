"""Plan chemotherapy and radiotherapy that halve a tumour in six days."""

from ctplan import DummyPlanner, VCIPPlanner
from ctplan.datasets import TumorSimulator

HORIZON = 6

simulator = TumorSimulator(gamma=4, random_state=0)
train = simulator.sample(500)
planner = VCIPPlanner(random_state=0, verbose=True).fit(train)

# Five new patients who are still being followed on day 20.
patients = simulator.sample(10)
history = patients[patients.n_rows > 21][:5].until(20)
today = history.table.groupby("patient")["volume"].last()
target = today / 2
plan = planner.plan(history, target=target, horizon=HORIZON)

print("\nThe first patient's plan:")
print(plan.treatments.head(HORIZON).round(2).to_string(index=False))

usual_care = DummyPlanner().fit(train).plan(history, target, HORIZON).treatments
oracle = simulator.oracle(history, target, HORIZON)
volumes = today.to_frame("today").assign(
    target=target,
    forecast=plan.summary["volume"],
    true=simulator.outcomes(history, plan.treatments),
    usual_care=simulator.outcomes(history, usual_care),
    oracle=simulator.outcomes(history, oracle),
)
print(f"\nVolumes in cm³. The last three are the true outcomes after {HORIZON} days:")
print(volumes.round(3).to_string())

plan.plot().figure_.savefig("plan.png", dpi=120)
print("\nSaved plan.png")
