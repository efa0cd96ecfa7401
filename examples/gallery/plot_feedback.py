"""
When confounding turns an effect round
======================================

Here a covariate raises both the dose and the outcome, and the dose lowers the outcome.
A planner finds that only if it is given the covariate. Without it the sign is wrong,
and nothing in the data says so.
"""

import matplotlib.pyplot as plt
import numpy as np

from ctplan import GNetPlanner, Panel
from ctplan.datasets import FeedbackSimulator

simulator = FeedbackSimulator(random_state=0)
table, new = simulator.sample(500).table, simulator.sample(200).until(15)
doses = np.linspace(0.2, 0.8, 4)
plans = [np.full((len(new), 4, 1), dose) for dose in doses]

figure, ax = plt.subplots(layout="constrained")
ax.plot(
    doses, [simulator.outcomes(new, plan).mean() for plan in plans], "k", label="truth"
)
roles = {"subject": "subject", "time": "step", "treatments": "dose", "outcomes": "y"}
for label, covariates in {"with the covariate": ["x"], "without it": []}.items():
    planner = GNetPlanner(max_horizon=4, max_epochs=20, random_state=0)
    planner.fit(Panel(table, covariates=covariates, **roles))
    means = [planner.predict(new.table, plan)["y"][3::4].mean() for plan in plans]
    ax.plot(doses, means, "o--", label=label)
ax.set(xlabel="steady dose", ylabel="mean outcome after four steps")
legend = ax.legend()
