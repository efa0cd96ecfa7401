"""Metrics, as plain functions of arrays."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.utils import assert_all_finite, check_array


def grp_score(scores: ArrayLike) -> float:
    """Ground-truth ranking position: the share of rivals that the truth beats.

    Parameters
    ----------
    scores : array-like of shape (n_subjects, 1 + n_rivals)
        From ``score_plans``, so higher is better. Column 0 is the true sequence.

    Returns
    -------
    float
        From 0 to 1. Ties count half, so a constant model scores 0.5.

    Examples
    --------
    >>> grp_score([[0.7, 0.9, 0.7, 0.2, 0.1]])
    0.625
    """
    table = check_array(scores, ensure_min_features=2, input_name="scores")
    truth, rivals = table[:, :1], table[:, 1:]
    return float(np.mean((truth > rivals) + 0.5 * (truth == rivals)))


def rcs_score(scores: ArrayLike, distances: ArrayLike) -> float:
    """Ranking correlation score: Spearman's correlation with the true ranking.

    Parameters
    ----------
    scores : array-like of shape (n_subjects, n_candidates)
        From ``score_plans``, so higher is better.
    distances : array-like of shape (n_subjects, n_candidates)
        How far each candidate's true outcome is from the target.

    Returns
    -------
    float
        The mean over subjects, from -1 to 1. A constant ranking counts as 0.

    Examples
    --------
    >>> rcs_score([[3, 2, 1], [5, 5, 5]], [[0.1, 0.4, 0.9], [0.1, 0.4, 0.9]])
    0.5
    """
    predicted = -check_array(scores, dtype=float, input_name="scores")
    true = check_array(distances, input_name="distances")
    if predicted.shape != true.shape:
        raise ValueError(
            f"scores has shape {predicted.shape} and distances {true.shape}. Both "
            "must be (n_subjects, n_candidates)."
        )
    x, y = (rankdata(v, axis=1) - (v.shape[1] + 1) / 2 for v in (predicted, true))
    norm = np.sqrt(np.square(x).sum(axis=1) * np.square(y).sum(axis=1))
    return float(np.mean((x * y).sum(axis=1) / np.where(norm > 0, norm, 1)))


def target_distance(outcomes: ArrayLike, target: ArrayLike) -> float:
    """Root mean square distance of true outcomes from their targets.

    Parameters
    ----------
    outcomes : array-like of shape (n_subjects,) or (n_subjects, n_draws)
        What the plans led to.
    target : float or array-like of shape (n_subjects,)
        What they aimed for, in the same order.

    Returns
    -------
    float
        In the outcome's units.

    Examples
    --------
    >>> target_distance([[1.0, 3.0], [4.0, 6.0]], target=[2.0, 5.0])
    1.0
    """
    reached, goal = np.asarray(outcomes, dtype=float), np.asarray(target, dtype=float)
    if goal.ndim and goal.shape != reached.shape[:1]:
        raise ValueError(
            f"target must be a number or have shape {reached.shape[:1]}, one for each "
            f"subject. Got {goal.shape}."
        )
    misses = reached.T - goal
    assert_all_finite(misses, input_name="outcomes or target")
    return float(np.sqrt(np.mean(np.square(misses))))


def forecast_skill(truth: ArrayLike, forecast: ArrayLike, baseline: ArrayLike) -> float:
    """One minus the ratio of a forecast's squared error to a baseline's.

    Parameters
    ----------
    truth : array-like of shape (n_windows, ...)
        What happened; NaN where it is not known.
    forecast, baseline : array-like
        Forecasts that broadcast to `truth`.

    Returns
    -------
    float
        1 is perfect and 0 is no better than the baseline. The ratio is taken for
        each column, such as a horizon and outcome, and then averaged. Columns in
        which the baseline makes no error are left out.

    Examples
    --------
    >>> forecast_skill([2.0, 4.0, np.nan], [1.0, 3.0, 9.0], baseline=[0.0, 2.0, 0.0])
    0.75
    """
    known = np.asarray(truth, dtype=float)
    ours, theirs = (
        np.square(np.where(np.isnan(known), 0, known - np.asarray(values))).sum(axis=0)
        for values in (forecast, baseline)
    )
    if not np.any(theirs > 0):
        raise ValueError(
            "The baseline makes no error, so skill against it is undefined. Score on "
            "subjects whose outcomes are measured and change."
        )
    return float(1 - np.mean(ours[theirs > 0] / theirs[theirs > 0]))
