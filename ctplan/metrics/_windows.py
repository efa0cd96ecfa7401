"""Cutting records into a history and what really followed it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctplan.panel import Panel, TimeGrid, check_panel


class Windows(NamedTuple):
    """Histories, each with the treatments and the outcome that followed.

    Attributes
    ----------
    history : Panel
        Each subject up to its origin.
    treatments : ndarray of shape (n_subjects, horizon, n_treatments)
        What was given next.
    target : pandas.DataFrame
        The outcomes at the end, indexed by subject. Planners take it as a target.
    """

    history: Panel
    treatments: np.ndarray
    target: pd.DataFrame


def complete_origins(panel: Panel, horizon: int) -> np.ndarray:
    """Find the rows followed by `horizon` known treatments and a final outcome."""
    if horizon < 1:
        raise ValueError(f"horizon must be at least 1, got {horizon}.")
    roles, table = panel.roles, panel.table
    positions, owners = TimeGrid.infer(panel).positions(panel), panel.row_subjects
    origins = np.arange(len(table) - horizon)
    ends, first = origins + horizon, origins + 1 - roles.lag
    unknown = np.r_[0, table[list(roles.treatments)].isna().any(axis=1).cumsum()]
    measured = table[list(roles.outcomes)].notna().all(axis=1).to_numpy()
    return origins[
        (owners[origins] == owners[ends])
        & (positions[ends] - positions[origins] == horizon)
        & (unknown[first + horizon] == unknown[first])
        & measured[ends]
    ]


def treatments_after(panel: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
    """Return the treatments that followed the given rows."""
    rows = origins[..., None] + 1 - panel.roles.lag + np.arange(horizon)
    return panel.table[list(panel.roles.treatments)].to_numpy()[rows]


def draw_windows(
    panel: Panel,
    horizon: int,
    *,
    min_history: int = 1,
    n_rounds: int = 1,
    random_state: Any = None,
) -> list[Windows]:
    """Draw fully observed windows at random, with no origin used twice.

    Parameters
    ----------
    panel : Panel
        Whole records.
    horizon : int
        The number of steps after the origin.
    min_history : int, default=1
        The fewest rows a history may have, counting its origin.
    n_rounds : int, default=1
        The most windows to take from one subject.
    random_state : int, default=None
        Seeds the choice of origins.

    Returns
    -------
    list of Windows
        One for each round, holding the subjects that still had a window to give.

    Examples
    --------
    >>> from ctplan.datasets import FeedbackSimulator
    >>> (windows,) = draw_windows(FeedbackSimulator().sample(5), horizon=4)
    >>> windows.treatments.shape
    (5, 4, 1)
    """
    origins = complete_origins(check_panel(panel), horizon)
    owners, roles = panel.row_subjects, panel.roles
    origins = origins[origins - panel.first_rows[owners[origins]] + 1 >= min_history]
    if not len(origins):
        raise ValueError(
            f"No subject has {min_history} rows followed by {horizon} steps with known "
            "treatments and a final outcome. Lower horizon or min_history."
        )
    origins = np.random.default_rng(random_state).permutation(origins)
    turns = pd.Series(origins).groupby(owners[origins]).cumcount().to_numpy()
    rounds = []
    for turn in range(min(n_rounds, turns.max() + 1)):
        rows = np.sort(origins[turns == turn])
        history = panel[owners[rows]].until(panel.table[roles.time].array[rows])
        target = panel.table[list(roles.outcomes)].take(rows + horizon)
        treatments = treatments_after(panel, rows, horizon)
        rounds.append(Windows(history, treatments, target.set_axis(history.subjects)))
    return rounds
