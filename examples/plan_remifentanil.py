"""Plan an infusion that reaches 20 ng/ml at minute 10 and is under 2 at minute 30.

The data are the table ``Remifentanil`` of the R package nlme (Minto et al., 1997),
written out as CSV.

    python examples/plan_remifentanil.py Remifentanil.csv
"""

import argparse

import numpy as np
import pandas as pd
from linear_baseline import compare_one_step
from sklearn.model_selection import train_test_split

from ctplan import At, Panel, Range, VCIPPlanner


def read_infusions(path):
    samples = pd.read_csv(
        path, usecols=["ID", "Time", "Rate", "conc", "Age", "Sex", "Wt"]
    )
    # There is no drug at first. `Amt` is the rate over again, so it is left out.
    samples["conc"] = samples["conc"].mask(samples["Time"] == 0, 0)
    return Panel(
        samples,
        subject="ID",
        time="Time",
        treatments="Rate",
        outcomes="conc",
        static=["Age", "Sex", "Wt"],
        step=1,
        rates="Rate",
        tolerance=0.1,
    ).until(60)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the Remifentanil table, as CSV")
    parser.add_argument("--figure", default="remifentanil.png")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    train, test = train_test_split(read_infusions(args.path), random_state=args.seed)
    planner = VCIPPlanner(max_horizon=30, random_state=args.seed).fit(train)
    print("One-minute RMSE on held-out subjects, in ng/ml:")
    print(compare_one_step(planner, train, test).round(2).to_string())
    print(planner.diagnose(test).backtest.iloc[[0, 4, 9, 19]].round(2))

    woman = pd.DataFrame(
        [
            {
                "ID": 0,
                "Time": 0,
                "Rate": 0,
                "conc": 0,
                "Age": 70,
                "Sex": "Female",
                "Wt": 60,
            }
        ]
    )
    plan = planner.plan(woman, At({10: 20, 30: Range(high=2)}), horizon=30)
    print("\nPlanned rates, in µg/min:", plan.treatments["Rate"].round().tolist())
    print(plan.trajectory.iloc[[9, 29]].round(1).to_string(index=False))
    print(plan.summary[["probability", "reachable", "support"]].round(2))

    minutes = np.arange(30)
    schedules = {
        "120 for 10 minutes": 120 * (minutes < 10),
        "240 for 10 minutes": 240 * (minutes < 10),
        "on and off": 240 * (minutes % 4 < 2),  # nobody's infusion was restarted
    }
    print("\nWhat if:")
    for name, rates in schedules.items():
        other = planner.evaluate(woman, rates.reshape(1, 30, 1))
        print(
            f"  {name}: {other.trajectory['conc'][9]:.1f} ng/ml at minute 10, "
            f"support {other.summary['support'].item():.2f}"
        )
    plan.plot().figure_.savefig(args.figure)
    print(f"Saved {args.figure}")


if __name__ == "__main__":
    main()
