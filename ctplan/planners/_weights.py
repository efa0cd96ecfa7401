"""Inverse-probability weights from logistic regressions, and their balance."""

import numpy as np
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_DOSE_CLASSES = 8
_CLIPPED_SHARE = 0.01
_MAX_FITTED_ROWS = 50_000
_FALSE_ALARMS = 0.01


def log_propensity(
    features: np.ndarray, codes: np.ndarray, is_dose: bool
) -> np.ndarray:
    """Return the log-probability of each row's own treatment; 0 where it is unknown.

    A dose is cut into classes at its quantiles, which suits any shape of distribution,
    with a mass at zero too.
    """
    known = np.flatnonzero(~np.isnan(codes))
    given, logs = codes[known], np.zeros(len(codes))
    if is_dose and len(known):
        edges = np.quantile(given, np.arange(1, _DOSE_CLASSES) / _DOSE_CLASSES)
        given = np.searchsorted(edges, given) + (given > given.min())
    classes, firsts, given = np.unique(given, return_index=True, return_inverse=True)
    if len(classes) < 2:
        return logs
    fitted = np.random.default_rng(0).permutation(len(known))[:_MAX_FITTED_ROWS]
    fitted = np.union1d(fitted, firsts)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000, tol=1e-3))
    model.fit(features[known[fitted]], given[fitted])
    chances = model.predict_proba(features[known])[np.arange(len(known)), given]
    logs[known] = np.log(chances.clip(min=1e-12))
    return logs


def clipped_weights(log_weights: np.ndarray) -> np.ndarray:
    ends = np.quantile(log_weights, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
    weights = np.exp(log_weights.clip(*ends) - ends[1])
    return weights / weights.mean()


def imbalance(
    treatments: np.ndarray, confounders: np.ndarray, weights: np.ndarray, n_checks: int
) -> float:
    """Return the largest weighted correlation, less what sampling noise could explain.

    The allowance grows with the number of pairs, over `n_checks` such calls.
    """
    shares = (weights / weights.sum()).astype(np.float32)

    def standardised(columns: np.ndarray) -> np.ndarray:
        centred = columns - shares @ columns
        spread = np.sqrt(shares @ np.square(centred))
        return centred / np.where(spread > 1e-4, spread, np.inf)

    x, z = standardised(treatments) * shares[:, None], standardised(confounders)
    correlations, noise = x.T @ z, np.sqrt(np.square(x).T @ np.square(z))
    allowance = norm.isf(_FALSE_ALARMS / (2 * n_checks * correlations.size))
    return float(np.max(np.abs(correlations) - allowance * noise, initial=0))
