"""The counterfactual forecasting benchmark on binary tumour treatments."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ctplan.datasets._simulator import check_choice
from ctplan.datasets._tumor import TumorSimulator
from ctplan.panel import Panel

_PLANNED_DAYS, _N_PLANS = 5, 10
_MIN_INCLUSION = 0.002


class ForecastQueries(NamedTuple):
    """Histories, each repeated once for every plan, with the true volumes.

    Attributes
    ----------
    history : Panel
        What a planner may see.
    treatments : ndarray of shape (n_queries, horizon, 2)
        The plans.
    volumes : ndarray of shape (n_queries, horizon)
        What they lead to, noise included.
    weights : ndarray of shape (n_queries,)
        How many queries each stands for in a mean.
    """

    history: Panel
    treatments: np.ndarray
    volumes: np.ndarray
    weights: np.ndarray


def tumor_forecast_queries(
    simulator: TumorSimulator,
    panel: Panel,
    task: str,
    *,
    thin_below: float | None = None,
    random_state: Any = None,
) -> Iterator[ForecastQueries]:
    """Branch every patient's record on every day, as Melnychuk et al. (2022) do.

    Parameters
    ----------
    simulator : TumorSimulator
        With binary treatments.
    panel : Panel
        Test patients that it sampled, under the "test" or "unconfounded" policy.
    task : {"one step", "sliding", "random"}
        "one step" tries all four treatments for a day. The others keep the day's real
        treatment and add ten five-day plans, each with a single treatment on a single
        day, or of fair coins; their first step is not scored in published tables.
    thin_below : float, default=None
        Tumours under this volume, which add little to a squared error, are sampled
        in proportion to it and weighted up. By default all are kept.
    random_state : int, default=None
        Seeds the plans, the noise and the thinning.

    Yields
    ------
    ForecastQueries
        Those of one day.
    """
    check_choice("task", task, ("one step", "sliding", "random"))
    rng, table = np.random.default_rng(random_state), panel.table
    chances = np.ones(len(table))
    if thin_below:
        chances = (table["volume"].to_numpy() / thin_below).clip(_MIN_INCLUSION, 1)
    kept = rng.random(len(table)) < chances
    kept[panel.last_rows] = False
    owners = panel.row_subjects
    for day, origins in table[kept].groupby("day"):
        rows = origins.index.to_numpy()
        history = panel[owners[rows]].until(day)
        plans = _plans(task, origins[["chemo", "radio"]].to_numpy(), rng)
        _, n_plans, horizon, _ = plans.shape
        volumes = simulator.trajectories(history, plans, n_draws=1, random_state=rng)
        yield ForecastQueries(
            history[np.arange(len(rows)).repeat(n_plans)],
            plans.reshape(-1, horizon, 2),
            volumes.reshape(-1, horizon),
            (1 / chances[rows]).repeat(n_plans),
        )


def _plans(task: str, factual: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if task == "one step":
        return np.tile(
            [[[0, 0]], [[1, 0]], [[0, 1]], [[1, 1]]], (len(factual), 1, 1, 1)
        )
    plans = np.empty((len(factual), _N_PLANS, 1 + _PLANNED_DAYS, 2), dtype=int)
    plans[:, :, 0] = factual[:, None]
    if task == "sliding":
        plans[:, :, 1:] = np.eye(_N_PLANS).reshape(_N_PLANS, _PLANNED_DAYS, 2)
    else:
        plans[:, :, 1:] = rng.integers(2, size=plans[:, :, 1:].shape)
    return plans
