"""Plan a store's prices and promotions to reach a sales target.

The data are Dominick's weekly orange juice sales (Montgomery, 1997), as the table
``orangeJuice$yx`` of the R package bayesm, written out as CSV.

    python examples/plan_orange_juice.py yx.csv.gz
"""

import argparse

import numpy as np
import pandas as pd

from ctplan import DummyPlanner, Panel, VCIPPlanner
from ctplan.metrics import draw_windows


def read_sales(path):
    sales = pd.read_csv(path)
    prices = sales[[f"price{brand}" for brand in range(1, 12)]].to_numpy()
    sales["price"] = prices[np.arange(len(sales)), sales["brand"] - 1]
    sales["brand"] = sales["brand"].astype("category")
    return Panel(
        sales,
        subject=["store", "brand"],
        time="week",
        treatments=["price", "deal", "feat"],
        outcomes="logmove",
        static="brand",
        treatment_timing="before",  # a week's price acts on that week's sales
    )


def split_stores(panel):
    """Hold out every fifth store."""
    stores = panel.subjects.get_level_values("store")
    held_out = stores.isin(stores.unique()[::5])
    return panel[~held_out], panel[held_out]


def one_week_error(planner, weeks):
    errors = [
        planner.predict(week.history, week.treatments)["logmove"].to_numpy()
        - week.target["logmove"].to_numpy()
        for week in weeks
    ]
    return np.sqrt(np.mean(np.square(np.concatenate(errors))))


def price_elasticity(planner, weeks, cut=0.95):
    """The mean change in log sales over the change in log price, for a small cut."""
    changes = [
        planner.predict(week.history, week.treatments * [cut, 1, 1])["logmove"]
        - planner.predict(week.history, week.treatments)["logmove"]
        for week in weeks
    ]
    return pd.concat(changes).mean() / np.log(cut)


def plan_sales(planner, history, factor):
    """Aim for a multiple of each series' typical sales, four weeks from now."""
    typical = history.table.groupby(["store", "brand"])["logmove"].median()
    return planner.plan(history, target=typical + np.log(factor), horizon=4)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the yx table, as CSV")
    parser.add_argument("--figure", default="orange_juice.png")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    train, test = split_stores(read_sales(args.path))
    planner = VCIPPlanner(random_state=args.seed).fit(train)
    dummy = DummyPlanner(random_state=args.seed).fit(train)

    weeks = draw_windows(test, horizon=1, n_rounds=test.n_rows.max(), random_state=0)
    print(f"One-week RMSE of logmove: {one_week_error(planner, weeks):.3f}")
    print(f"  forecasting no change:  {one_week_error(dummy, weeks):.3f}")
    print(f"Price elasticity: {price_elasticity(planner, weeks[:20]):.2f}")

    print("Mean plan for the fourth week, by sales target:")
    for factor in (0.8, 1, 2):
        plan = plan_sales(planner, test, factor)
        week = plan.treatments.groupby(["store", "brand"]).last().mean()
        print(
            f"  {factor:3} x typical: price {week['price']:.4f}, "
            f"deal {week['deal']:.2f}, feat {week['feat']:.2f}"
        )
    plan.plot().figure_.savefig(args.figure)
    print(f"Saved {args.figure}")


if __name__ == "__main__":
    main()
