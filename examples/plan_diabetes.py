"""Plan insulin from patients' diaries, and see why the answer deserves doubt.

The data are the AIM-94 diaries, provided by Michael Kahn, MD, PhD, Washington
University, St. Louis, MO.

    python examples/plan_diabetes.py Diabetes-Data
"""

import argparse
from pathlib import Path

import pandas as pd
from linear_baseline import compare_one_step

from ctplan import Panel, Range, VCIPPlanner
from ctplan.constraints import Corridor, Fixed
from ctplan.metrics import draw_windows

CODES = {33: "regular", 34: "NPH", 35: "UltraLente"}
CODES |= dict.fromkeys([48, *range(57, 65)], "glucose")
# These files share dozens of readings with the one before, so are one person's.
SAME_PERSON = {5: 4, 12: 11, 19: 18, 24: 23, 35: 34, 50: 49, 52: 51, 59: 58}
N_FOLDS = 4


def read_diaries(folder):
    names, files = (
        ["date", "clock", "code", "value"],
        sorted(Path(folder).glob("data-*")),
    )
    diaries = {int(f.name[-2:]): pd.read_csv(f, sep="\t", names=names) for f in files}
    log = pd.concat(diaries, names=["file"]).reset_index("file")
    stamps = log["date"] + " " + log["clock"]
    log["time"] = pd.to_datetime(stamps, format="%m-%d-%Y %H:%M", errors="coerce")
    log["value"] = pd.to_numeric(log["value"], errors="coerce")  # "0Hi" is no reading
    log["event"] = log["code"].map(CODES)
    log = log.dropna().sort_values(["file", "time"])
    log = log[(log["event"] == "glucose") | (log["value"] <= 50)]  # misfiled readings
    log = log.drop_duplicates(["file", "time", "event"], keep="last")
    # A silent day is a break in the diary, not a day without insulin.
    log["spell"] = (log.groupby("file")["time"].diff() > pd.Timedelta("1D")).cumsum()
    log["person"] = log["file"].replace(SAME_PERSON)
    return Panel.from_events(
        log, subject=["person", "file", "spell"], time="time", variable="event",
        value="value", treatments=["regular", "NPH", "UltraLente"], outcomes="glucose",
        step="6h", absent="none", tolerance=0.5,
    )  # fmt: skip


def insulin_effect(planner, test, extra=2):
    """The mean change in the next reading for each extra unit of regular insulin."""
    changes = [
        planner.predict(history, given + [extra, 0, 0])["glucose"]  # noqa: RUF005
        - planner.predict(history, given)["glucose"]
        for history, given, _ in draw_windows(test, 1, n_rounds=50, random_state=0)
    ]
    return pd.concat(changes).mean() / extra


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the folder that holds data-01 to data-70")
    parser.add_argument("--figure", default="diabetes.png")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    panel = read_diaries(args.path)
    folds, errors = panel.subjects.get_level_values("person") % N_FOLDS, {}
    # Sixty people differ so much that one split says little, so each is held out once.
    for fold in reversed(range(N_FOLDS)):
        train, test = panel[folds != fold], panel[folds == fold]
        planner = VCIPPlanner(max_horizon=8, random_state=args.seed + fold).fit(train)
        errors[f"fold {fold}"] = compare_one_step(planner, train, test)
    errors = pd.DataFrame(errors).sort_index(axis=1)
    print("Six-hour RMSE on held-out people, in mg/dl:")
    print(errors.assign(mean=errors.mean(axis=1)).round(1).to_string())
    print("\nThe rest is for fold 0.")
    checks = planner.diagnose(test)
    print(
        checks.backtest.join(checks.coverage)
        .join(checks.natural_course)
        .round(2)
        .to_string()
    )
    print(
        f"\nEstimated effect of a unit of regular insulin: "
        f"{insulin_effect(planner, test):+.1f} mg/dl after six hours.\n"
        "People inject because they are about to eat, and these diaries mostly leave\n"
        "meals out. The meal's rise is then charged to the insulin, which looks\n"
        "weaker than it is. No check above can see that: they all test forecasts\n"
        "under usual care. Do not dose from this model.\n"
    )

    history = test[test.n_rows.argmax()]
    history = history.until(history.table["time"].iloc[14 * 4])
    limits = [Fixed("UltraLente", 0), Corridor("glucose", low=80, probability=0.5)]
    plan = planner.plan(history, Range(80, 120), horizon=4, constraints=limits)
    print(plan.treatments.iloc[:, 3:].round({"regular": 1, "NPH": 1, "UltraLente": 1}))
    print(plan.summary.round(2).to_string(index=False))
    plan.plot().figure_.savefig(args.figure)
    print(f"Saved {args.figure}")


if __name__ == "__main__":
    main()
