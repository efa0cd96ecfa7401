"""Estimate cigarette sales with and without California's Proposition 99.

The data are those of Abadie, Diamond and Hainmueller (2010), with sales from
Orzechowski and Walker's The Tax Burden on Tobacco.

    python examples/density_tobacco.py smoking.csv
"""

import argparse

import pandas as pd

from ctplan.density import InterventionalFlow

COVARIATES = ["lnincome", "age15to24", "retprice", "beer"]


def read_states(path):
    columns = ["state", "year", "treated", "cigsale_tbot", *COVARIATES]
    states = pd.read_csv(path, usecols=columns).dropna(how="all").drop_duplicates()
    years = states["state"].value_counts(dropna=False)
    if years.nunique() > 1:
        raise ValueError(
            f"The state {years.idxmin()!r} has {years.min()} of {years.max()} years. "
            "Correct its spelling, or remove it."
        )
    states = states.sort_values(["state", "year"])
    filled = (
        states.groupby("state")[COVARIATES].ffill().groupby(states["state"]).bfill()
    )
    return filled.join(states[["year", "treated"]]), states["cigsale_tbot"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="a row for each state and year, as CSV")
    parser.add_argument("--figure", default="tobacco.png")
    args = parser.parse_args()

    X, packs = read_states(args.path)
    flow = InterventionalFlow(treatment="treated", random_state=0)
    flow.fit(X, packs.rename("packs a head"))
    for arm, name in enumerate(["Without", "With"]):
        low, median, high = flow.quantile([0.1, 0.5, 0.9], treatment=arm)
        print(
            f"{name} the programme: {median:.0f} packs, 80% in {low:.0f} to {high:.0f}"
        )
    print(flow.overlap_.round(2))
    print(
        f"\n{flow.overlap_['unsupported'].max():.0%} of the rows resemble no treated "
        "one, so the second density is mostly\nextrapolation. This is an illustration, "
        "and no evidence on the programme."
    )
    flow.plot().figure_.savefig(args.figure)
    print(f"Saved {args.figure}")


if __name__ == "__main__":
    main()
