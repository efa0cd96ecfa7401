"""Intervals from the errors made on held-out subjects."""

import numpy as np
from scipy.stats import norm

# With fewer held-out errors than this, their tails say less than the model does.
_MIN_ERRORS = 100


def interval_offsets(errors: np.ndarray, coverage: float) -> np.ndarray:
    """Return an interval's ends, in forecast standard deviations from the mean.

    `errors` are standardised, of shape (windows, horizon, outcomes), and NaN where
    unknown. The result has shape (2, horizon, outcomes).
    """
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, got {coverage!r}.")
    levels = np.array([1 - coverage, 1 + coverage]) / 2
    offsets = np.empty((2, *errors.shape[1:]))
    for outcome in range(errors.shape[2]):
        ends = norm.ppf(levels)
        for step in range(errors.shape[1]):
            seen = errors[:, step, outcome]
            seen = seen[~np.isnan(seen)]
            if len(seen) >= _MIN_ERRORS:
                ends = np.quantile(seen, levels)
            offsets[:, step, outcome] = min(ends[0], 0), max(ends[1], 0)
    return offsets
