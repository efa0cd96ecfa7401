"""Calibration, range targets, reachability and replanning, on three simulators."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from harness import make_planner, parser, run

from ctplan import DummyPlanner, Range
from ctplan.constraints import Bounds, Budget, Fixed
from ctplan.datasets import FeedbackSimulator, GlucoseSimulator, TumorSimulator
from ctplan.metrics import draw_windows, replan

N_DRAWS, N_SUBJECTS, HORIZON = 40, 1100, 6


@dataclass
class Case:
    simulator: type
    min_history: int
    dose_cap: float
    """A bound on each therapy, in the constrained range task."""
    half_width: float
    """Of a range at the sixth step: a share of the target on tumours, else in units."""


CASES = {
    "tumor": Case(TumorSimulator, 21, 0.7, 0.05),
    "feedback": Case(FeedbackSimulator, 11, 0.8, 3.0),
    "glucose": Case(GlucoseSimulator, 13, 3.0, 20.0),
}


class Queries:
    """One window for each test subject. Meals are fixed at those really eaten."""

    def __init__(self, case, simulator, test, horizon, seed):
        (windows,) = draw_windows(
            test, horizon, min_history=case.min_history, random_state=seed
        )
        self.history, self.real, target = windows
        self.case, self.simulator, self.horizon, self.seed = (
            case,
            simulator,
            horizon,
            seed,
        )
        (self.name,), self.target = target.columns, target.iloc[:, 0].to_numpy()
        self.therapies = [name for name in test.roles.treatments if name != "meal"]
        has_meals = "meal" in test.roles.treatments
        self.fixed = [Fixed("meal", self.real[..., 1])] if has_meals else []

    def draws(self, treatments):
        return self.simulator.outcomes(
            self.history, treatments, n_draws=N_DRAWS, random_state=self.seed
        )

    def constant(self, doses):
        """Plans of shape (subjects, doses, ...) that give one dose of each therapy."""
        plans = np.repeat(self.real[:, None], len(doses), axis=1)
        plans[..., : len(self.therapies)] = np.reshape(doses, (-1, 1, 1))
        return plans

    def around(self, centres, widths):
        scale = centres if self.case.simulator is TumorSimulator else 1
        half = self.case.half_width * widths * scale
        return Range(centres - half, centres + half)


def inside(values, low, high):
    return (
        ((np.asarray(low) <= values.T) & (np.asarray(high) >= values.T)).mean(axis=0).T
    )


def calibration(planner, queries):
    """Coverage, and stated chances beside their frequencies, for varied ranges."""
    history, horizon, name = queries.history, queries.horizon, queries.name
    rng = np.random.default_rng(queries.seed)
    widths = rng.uniform(0.1, 2, len(history)) * np.sqrt(horizon / HORIZON)
    aim = queries.around(queries.target, widths)
    # A range around the real outcome would itself say where usual care leads.
    forecast = planner.evaluate(history, queries.real).summary[name].to_numpy()
    nearby = queries.around(forecast, widths)
    nearby = queries.around(rng.uniform(nearby.low, nearby.high), widths)
    plans = {
        "usual care": (nearby, planner.evaluate(history, queries.real, nearby)),
        "own plan": (
            aim,
            planner.plan(history, aim, horizon, constraints=queries.fixed),
        ),
    }
    for care, (wanted, plan) in plans.items():
        summary = plan.summary
        draws = queries.draws(queries.real if care == "usual care" else plan.treatments)
        covered = inside(draws, summary[f"{name}_low"], summary[f"{name}_high"])
        yield {"measure": f"coverage, {care}", "values": covered.tolist()}
        hits = inside(draws, wanted.low, wanted.high)
        stated = summary["probability"].tolist()
        yield {
            "measure": f"probability, {care}",
            "values": hits.tolist(),
            "stated": stated,
        }


def ranges(planners, queries, label, width):
    """Hit rates under bounds and a budget. The oracle picks the best constant dose."""
    history, cap, wanted = (
        queries.history,
        queries.case.dose_cap,
        queries.around(queries.target, width),
    )
    limits = [Bounds(name, high=cap) for name in queries.therapies]
    limits += [Budget(name, 0.8 * cap * HORIZON) for name in queries.therapies]
    for role, planner in planners.items():
        plan = planner.plan(
            history, wanted, HORIZON, constraints=limits + queries.fixed
        )
        hits = inside(queries.draws(plan.treatments), wanted.low, wanted.high)
        yield {"measure": f"{label} range hit, {role}", "values": hits.tolist()}
    plans = queries.constant(np.linspace(0, 0.8 * cap, 201))
    best = np.abs(queries.simulator.outcomes(history, plans).T - queries.target).argmin(
        axis=0
    )
    hits = inside(
        queries.draws(plans[np.arange(len(plans)), best]), wanted.low, wanted.high
    )
    yield {"measure": f"{label} range hit, oracle", "values": hits.tolist()}


def reachability(planner, queries):
    """Targets that the real treatments lead to, and ones four deviations past any."""
    history, simulator = queries.history, queries.simulator
    top = np.ravel(simulator.max_doses)[0]
    extremes = simulator.outcomes(
        history, queries.constant([0, top]), n_draws=N_DRAWS, random_state=0
    )
    means, spreads = extremes.mean(axis=-1).T, 4 * extremes.std(axis=-1).T
    above, below = means[0] + spreads[0], means[1] - spreads[1]
    use_below = (np.arange(len(history)) % 2 == 0) & (means[1] != 0)
    targets = {
        "reachable": simulator.outcomes(history, queries.real),
        "unreachable": np.where(use_below, below, above),
    }
    for kind, target in targets.items():
        plan = planner.plan(history, target, HORIZON, constraints=queries.fixed)
        yield {
            "measure": f"flagged, {kind}",
            "values": (~plan.summary["reachable"]).tolist(),
        }


def replanning(planners, queries):
    history, target, simulator = queries.history, queries.target, queries.simulator
    reached = {
        f"{role}, replanned": replan(planner, simulator, history, target, 12).outcomes[
            :, None
        ]
        for role, planner in planners.items()
    }
    reached["oracle, once"] = queries.draws(simulator.oracle(history, target, 12))
    for role, values in reached.items():
        squares = np.square(values - target[:, None]).mean(axis=1)
        yield {"measure": f"distance, {role}", "values": squares.tolist()}


def job(label, seed, name):
    case = CASES[name]
    simulator = case.simulator(random_state=seed)
    train, test = simulator.sample(1000), simulator.sample(N_SUBJECTS)
    planner = make_planner(label, seed).fit(train)
    planners = {"planner": planner, "dummy": DummyPlanner(random_state=seed).fit(train)}
    for horizon in (1, HORIZON, 12):
        queries = Queries(case, simulator, test, horizon, seed)
        rows = list(calibration(planner, queries))
        if horizon == HORIZON:
            rows += ranges(planners, queries, "narrow", 1)
            rows += ranges(planners, queries, "wide", 2)
            rows += reachability(planner, queries)
        if horizon == 12 and name == "tumor":
            rows += replanning(planners, queries)
        yield from ({"horizon": horizon, **row} for row in rows)


def summarise(rows):
    values = pd.Series(np.concatenate(rows["values"].tolist()), dtype=float)
    measure = rows.name[1]
    if measure.startswith("probability"):
        stated = pd.Series(np.concatenate(rows["stated"].tolist()))
        quintiles = pd.qcut(stated.rank(method="first"), 5, labels=False)
        return (stated - values).groupby(quintiles).mean().abs().max()
    return np.sqrt(values.mean()) if measure.startswith("distance") else values.mean()


if __name__ == "__main__":
    arguments = parser(__doc__, ["VCIP"], seeds=range(5, 10))
    arguments.add_argument("--simulators", nargs="+", default=list(CASES))
    args = arguments.parse_args()
    results = {
        name: run(f"trust {name}", partial(job, name=name), args)
        .groupby(["method", "measure", "horizon"])
        .apply(summarise)
        for name in args.simulators
    }
    print("For probabilities, the largest gap from the true frequency in any quintile.")
    print(pd.DataFrame(results).round(3).to_string(na_rep=""))
