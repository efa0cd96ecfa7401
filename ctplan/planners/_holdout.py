"""Setting subjects aside to stop training and to calibrate intervals."""

import numpy as np
import pandas as pd

from ctplan.panel import Panel, Sequences


def hold_out(
    panel: Panel, sequences: Sequences, fraction: float, rng: np.random.Generator
) -> tuple[Sequences, Sequences]:
    """Split the subjects into those to train on and those to hold out."""
    outcomes = panel.roles.outcomes
    measured = ~np.isnan(sequences.values[:, : len(outcomes)])
    measured[sequences.starts] = False
    for name, column in zip(outcomes, measured.T, strict=True):
        if not column.any():
            raise ValueError(
                f"The outcome {name!r} is never measured after a subject's first row, "
                "so there is nothing to learn. Remove it, or add follow-up rows."
            )
    # A bootstrap sample repeats subjects, and all copies belong on one side.
    ids, _ = pd.factorize(panel.subjects)
    followed = np.logical_or.reduceat(measured.any(axis=1), sequences.starts)
    eligible = np.unique(ids[followed])
    if len(eligible) < 2:
        raise ValueError(
            "Fitting needs at least two subjects with an outcome measured after their "
            "first row, since one is held out. Add subjects, or check `subject`."
        )
    size = np.clip(round(fraction * len(eligible)), 1, len(eligible) - 1)
    is_held = np.isin(ids, rng.choice(eligible, size, replace=False))
    return sequences[~is_held & (sequences.lengths > 1)], sequences[is_held]
