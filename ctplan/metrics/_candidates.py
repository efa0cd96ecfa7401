"""Rival treatment sequences, to rank a true one against."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import NearestNeighbors

from ctplan.metrics._windows import Windows, complete_origins, treatments_after
from ctplan.panel import Panel, PanelTransformer, Sequences

_RECENT_STEPS = 5


def paper_candidates(
    treatments: ArrayLike, n_rivals: int = 99, *, random_state: Any = None
) -> np.ndarray:
    """Surround true sequences with random and perturbed ones, as the VCIP paper does.

    For doses, a fifth of the rivals move each true dose, with probability 0.5, by 0.3
    to 0.7; the others are uniform. If every value is 0 or 1, half flip each flag with
    probability 0.2 and half are fair coins.

    Where usual doses are low, preferring low doses wins this ranking without any
    look at the target. To rule that out, make a random candidate the truth and its
    simulated outcome the target, or use :func:`usual_care_candidates`.

    Parameters
    ----------
    treatments : array-like of shape (n_subjects, horizon, n_treatments)
        The true sequences, between 0 and 1.
    n_rivals : int, default=99
        The number of other sequences.
    random_state : int, default=None
        Seeds the rivals.

    Returns
    -------
    ndarray of shape (n_subjects, 1 + n_rivals, horizon, n_treatments)
        The truth, then the random rivals, then the perturbed ones.

    Examples
    --------
    >>> paper_candidates(np.full((3, 4, 2), 0.1), random_state=0).shape
    (3, 100, 4, 2)
    """
    truth = np.asarray(treatments, dtype=float)
    if truth.ndim != 3 or not ((truth >= 0) & (truth <= 1)).all():
        raise ValueError(
            "treatments must have shape (n_subjects, horizon, n_treatments) and lie "
            "between 0 and 1. For other units, use usual_care_candidates."
        )
    rng, truth = np.random.default_rng(random_state), truth[:, None]
    binary = np.isin(truth, (0, 1)).all()
    n_near = n_rivals // (2 if binary else 5)
    near_shape = (len(truth), n_near, *truth.shape[2:])
    far = rng.random((len(truth), n_rivals - n_near, *truth.shape[2:]))
    if binary:
        far, near = far.round(), np.abs(truth - (rng.random(near_shape) < 0.2))
    else:
        either = rng.choice([-1, 1], near_shape)
        signs = np.where(truth < 0.3, 1, np.where(truth > 0.7, -1, either))
        moves = signs * rng.uniform(0.3, 0.7, near_shape)
        near = (truth + moves * (rng.random(near_shape) < 0.5)).clip(0, 1)
    return np.concatenate([truth, far, near], axis=1)


def usual_care_candidates(
    windows: Windows, panel: Panel, n_rivals: int = 99
) -> np.ndarray:
    """Set true sequences among those that followed other subjects' similar histories.

    The rivals look as usual as the truth, so only the target tells them apart. No
    simulator is needed. Histories are compared on their last five steps and their
    static features, and each other subject's record can give several rivals.

    Parameters
    ----------
    windows : Windows
        From :func:`draw_windows`.
    panel : Panel
        The whole records to take rivals from.
    n_rivals : int, default=99
        The number of other sequences, if the panel has so many.

    Returns
    -------
    ndarray of shape (n_subjects, 1 + n_rivals, horizon, n_treatments)
        The truth, then the rivals.
    """
    horizon, history = windows.treatments.shape[1], windows.history
    origins = complete_origins(panel, horizon)
    owners = panel.row_subjects[origins]
    most_of_one = np.bincount(owners, minlength=1).max()
    n_neighbors = min(n_rivals + most_of_one, len(origins))
    if (n_rivals := n_neighbors - most_of_one) < 1:
        raise ValueError(
            f"Rivals need two subjects with a complete window of {horizon} steps. Add "
            "subjects, or shorten the horizon."
        )
    transformer = PanelTransformer().fit(panel)
    steps = transformer.grid_.positions(panel)[origins]
    pool = _describe(transformer.transform(panel)[owners].head(steps + 1))
    queries = _describe(transformer.transform(history))
    search = NearestNeighbors(n_neighbors=n_neighbors, algorithm="brute").fit(pool)
    nearest = search.kneighbors(queries, return_distance=False)
    is_own = owners[nearest] == panel.subjects.get_indexer(history.subjects)[:, None]
    others = np.argsort(is_own, axis=1, kind="stable")[:, :n_rivals]
    rivals = origins[np.take_along_axis(nearest, others, axis=1)]
    return np.concatenate(
        [windows.treatments[:, None], treatments_after(panel, rivals, horizon)], axis=1
    )


def _describe(histories: Sequences) -> np.ndarray:
    """The last and the recent mean of each column, and the static features."""
    recent = histories.tail(_RECENT_STEPS)
    steps = np.column_stack([recent.values, recent.treatments])[recent.rows]
    first = np.cumsum(recent.lengths) - recent.lengths
    counts = np.add.reduceat(~np.isnan(steps), first, dtype=float)
    means = np.add.reduceat(np.nan_to_num(steps), first) / np.maximum(counts, 1)
    last = steps[first + recent.lengths - 1]
    return np.column_stack(
        [np.where(np.isnan(last), means, last), means, recent.static]
    )
