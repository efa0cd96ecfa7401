"""APID's bounds on both synthetic data sets, against the exact bijective answers."""

import matplotlib.pyplot as plt
import numpy as np
from harness import build, cpu_seconds, parser, run, time_unit

from ctplan import bounds
from ctplan.datasets import TwoArms

FACTUAL, WEIGHTS = (0, 0.5, 1, 1.5, 2), (0.1, 1, 5, 10, 30, 100)
TOLERANCE = 0.15


def job(label, seed):
    for shape in ("normal", "multimodal"):
        yield from measure(build(bounds, label, seed), TwoArms(shape), seed)


def measure(apid, source, seed):
    treatment, y = source.sample(random_state=seed)
    seconds = cpu_seconds(lambda: apid.fit(treatment, y).predict_bounds(FACTUAL))
    for arm in (0, 1):
        exact = source.bgm(FACTUAL, arm)
        for weight in WEIGHTS:
            found = apid.predict_bounds(FACTUAL, arm, curvature_weight=weight)
            holds = found["low"] - TOLERANCE <= exact.min(axis=1)
            holds &= found["high"] + TOLERANCE >= exact.max(axis=1)
            yield {
                "data": source.shape,
                "weight": weight,
                "holds both": holds.mean(),
                "width": (found["high"] - found["low"]).mean(),
                "bijective width": np.ptp(exact.to_numpy(), axis=1).mean(),
                "range of the data": np.ptp(y[treatment != arm]),
                "curvature": found.filter(like="_curvature").mean(axis=None),
                "informative": found.filter(like="_informative").to_numpy().mean(),
                "distance": found.filter(like="_distance").max(axis=None),
                "seconds": seconds,
            }


def draw(label, seed, path):
    figure, axes = plt.subplots(2, 2, figsize=(11, 9), layout="constrained")
    for row, shape in zip(axes, ("normal", "multimodal"), strict=True):
        apid = build(bounds, label, seed).fit(*TwoArms(shape).sample(random_state=seed))
        for arm, ax in enumerate(row):
            apid.plot(arm, curvature_weight=[1, 10, 100], ax=ax)
            ax.set_title(f"{shape}, {('ECOU', 'ECOT')[arm]}")
    figure.savefig(path)


if __name__ == "__main__":
    arguments = parser(__doc__, ["APID"], seeds=(0, 1, 2))
    arguments.add_argument("--figure", help="also draw the first seed to this file")
    args = arguments.parse_args()
    rows = run("bounds", job, args)
    groups = rows.drop(columns=["seed", "seconds"]).groupby(
        ["method", "data", "weight"]
    )
    print(groups.mean().assign(distance=groups["distance"].max()).round(3).to_string())
    print(f"A fit and five queries: {rows['seconds'].median() / time_unit():.1f} units")
    if args.figure:
        draw(args.methods[0], args.seeds[0], args.figure)
