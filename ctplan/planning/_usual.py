"""Usual care: what a subject has lately been given."""

from collections.abc import Sequence

import numpy as np

from ctplan.panel import Sequences

_RECENT_STEPS = 12


def cohort_care(sequences: Sequences, n_options: Sequence[int]) -> np.ndarray:
    """Return the mean of each dose and the commonest of each treatment's options."""
    columns = (column[~np.isnan(column)] for column in sequences.treatments.T)
    return np.array(
        [
            np.bincount(given.astype(int)).argmax()
            if count
            else given.mean(dtype=float)
            for given, count in zip(columns, n_options, strict=True)
        ]
    )


def usual_care(
    sequences: Sequences, n_options: Sequence[int], cohort: np.ndarray
) -> np.ndarray:
    """Do as `cohort_care` for each subject's recent steps.

    The cohort's care counts as half a step, which settles ties and empty records.
    """
    recent = sequences.tail(_RECENT_STEPS)
    given, size = recent.treatments[recent.rows], len(recent)
    usual = np.empty((size, len(n_options)), dtype=np.float32)
    for index, count in enumerate(n_options):
        known = ~np.isnan(given[:, index])
        owners, codes = recent.owners[known], given[known, index]
        if count:
            cells = owners * count + codes.astype(int)
            votes = np.bincount(cells, minlength=size * count).reshape(size, count)
            usual[:, index] = (2 * votes + (np.arange(count) == cohort[index])).argmax(
                1
            )
        else:
            total = np.bincount(owners, codes.clip(0, 1), size) + cohort[index] / 2
            mean = total / (np.bincount(owners, minlength=size) + 1 / 2)
            usual[:, index] = mean.clip(0, 1)
    return usual
