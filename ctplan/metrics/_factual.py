"""Windows of real records, on which forecasts are checked without a simulator."""

from typing import NamedTuple

import numpy as np

from ctplan.panel import Sequences

_WINDOWS = (500, 4000)
# Long and wide windows cost more and overlap more, so fewer of them are taken.
_SHORT_HORIZON, _FEW_VARIABLES = 12, 8


class FactualWindows(NamedTuple):
    """Histories with the treatments that followed, and the rows to forecast."""

    histories: Sequences
    treatments: np.ndarray
    rows: np.ndarray
    scored: np.ndarray
    """Whether a step is in the record, with every treatment up to it known."""

    def outcomes(self, values: np.ndarray) -> np.ndarray:
        """Look up what happened, given outcomes by row; NaN where it is not scored."""
        return np.where(self.scored[..., None], values[self.rows], np.nan)


def factual_windows(
    sequences: Sequences, n_outcomes: int | None, horizon: int
) -> FactualWindows:
    """Take every origin with an outcome to forecast, or a fixed sample if many.

    The choice depends on the records alone, so all planners meet the same windows.
    Without `n_outcomes`, a known treatment is enough.
    """
    rows, owners = sequences.rows, sequences.owners
    known = ~np.isnan(sequences.treatments).any(axis=1)
    known[sequences.starts] = False
    measured = known
    if n_outcomes is not None:
        measured = ~np.isnan(sequences.values[:, :n_outcomes]).all(axis=1)
    next_unknown, next_measured = (
        np.r_[np.flatnonzero(mask), len(mask)] for mask in (~known, measured)
    )
    ends = next_unknown[np.searchsorted(next_unknown, rows, side="right")]
    ends = np.minimum(ends, (sequences.starts + sequences.lengths)[owners])
    first = next_measured[np.searchsorted(next_measured, rows, side="right")]
    chosen = np.flatnonzero(first < np.minimum(ends, rows + horizon + 1))
    cost = max(horizon / _SHORT_HORIZON, 1)
    cost *= max(sequences.values.shape[1] / _FEW_VARIABLES, 1)
    limit = max(_WINDOWS[0], int(_WINDOWS[1] / cost), len(sequences))
    if len(chosen) > limit:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, limit, replace=False))

    origins, histories = rows[chosen], sequences[owners[chosen]]
    ahead = origins[:, None] + 1 + np.arange(horizon)
    scored = ahead < ends[chosen, None]
    ahead = np.minimum(ahead, ends[chosen, None] - 1)
    return FactualWindows(
        histories.head(origins - histories.starts + 1),
        sequences.treatments[ahead],
        ahead,
        scored,
    )
