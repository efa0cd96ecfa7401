"""The held-out log-density of both potential outcomes, on standardised outcomes."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import build, cpu_seconds, parser, run, time_unit
from scipy.special import logsumexp
from scipy.stats import gaussian_kde, norm
from sklearn.model_selection import KFold

from ctplan import density
from ctplan.datasets import NoisyMoons, PolynomialNormal

METHODS = (
    "InterventionalFlow",
    "InterventionalFlow correction=false",
    *(name for name in density.__all__ if name != "InterventionalFlow"),
)


def simulated(source, run_number, args):
    X, _, potential = source.sample(1000, random_state=args.instance)
    return X, potential, source.log_density, _fold(X, run_number, 10)


def ihdp(run_number, args):
    table = pd.read_csv(args.path / f"ihdp_npci_{args.instance}.csv", header=None)
    treated, factual, other, *means = table.iloc[:, :5].to_numpy().T
    potential = np.where(treated, [other, factual], [factual, other])
    X = table.iloc[:, 5:].assign(treatment=treated.astype(int))
    return X, potential, partial(_around, means, 1.0), _fold(X, run_number, 10)


def acic(run_number, args):
    """Each run is another instance. The noise is taken as normal for the oracle."""
    table = pd.read_csv(args.path / f"zymu_{run_number + 1}.csv.gz")
    X = pd.read_csv(args.path / "x.csv.gz").assign(treatment=table["z"])
    potential, means = (table[[f"{n}0", f"{n}1"]].to_numpy().T for n in ("y", "mu"))
    truth = partial(_around, means, np.std(potential - means))
    return X, potential, truth, _fold(X, 0, 5)


DATA = {
    "ihdp": ihdp,
    "polynomial": partial(simulated, PolynomialNormal(1.5)),
    "moons": partial(simulated, NoisyMoons()),
    "acic": acic,
}


def job(label, seed, args):
    X, potential, truth, (train, test) = DATA[args.data](seed, args)
    treated = X["treatment"].to_numpy()[train]
    y, estimator = potential[treated, train], build(density, label, seed)
    seconds = cpu_seconds(lambda: estimator.fit(X.iloc[train], y))
    shift = np.log(potential.std(axis=(0, 1))).sum()
    for arm, outcomes in enumerate(potential[:, test]):
        logs = {
            "estimate": estimator.score_samples(outcomes, arm),
            "treatment ignored": gaussian_kde(y.T).logpdf(outcomes.T),
            "confounding ignored": gaussian_kde(y[treated == arm].T).logpdf(outcomes.T),
            "true density": truth(outcomes, arm),
        }
        scores = {role: values.mean() + shift for role, values in logs.items()}
        yield {"arm": arm, "seconds": seconds, **scores}


def _fold(X, number, n_folds):
    return list(KFold(n_folds, shuffle=True, random_state=0).split(X))[number]


def _around(means, deviation, y, arm):
    logs = norm.logpdf(y[:, None], means[arm], deviation)
    return logsumexp(logs, axis=1) - np.log(logs.shape[1])


if __name__ == "__main__":
    arguments = parser(__doc__, METHODS, seeds=range(10))
    arguments.add_argument("data", choices=DATA)
    arguments.add_argument("path", nargs="?", type=Path, help="for ihdp and acic")
    arguments.add_argument(
        "--instance", type=int, default=1, help="IHDP's replication, or the data's seed"
    )
    args = arguments.parse_args()
    if args.data in ("ihdp", "acic") and args.path is None:
        arguments.error(f"{args.data} needs the folder that holds its files")
    rows = run(f"densities {args.data} {args.instance}", partial(job, args=args), args)
    table = rows.pivot_table("estimate", "method", "arm", sort=False)
    for role in ("treatment ignored", "confounding ignored", "true density"):
        table.loc[role] = rows.groupby("arm")[role].mean()
    table["units"] = rows.groupby("method")["seconds"].median() / time_unit()
    print(table.round(3).to_string())
