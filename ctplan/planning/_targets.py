"""Reading what the user wants to reach."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ctplan.panel import Panel, suggest


def read_target(history: Panel, target: Any) -> np.ndarray:
    """Return targets of shape (n_subjects, n_outcomes), NaN for a free outcome."""
    outcomes = history.roles.outcomes
    if isinstance(target, pd.DataFrame):
        target = dict(target.items())
    if not isinstance(target, Mapping):
        if len(outcomes) > 1:
            raise ValueError(
                f"There are several outcomes, {list(outcomes)}, so name the ones to "
                f"reach: target={{{outcomes[0]!r}: ...}}."
            )
        target = {outcomes[0]: target}
    if not target:
        raise ValueError(f"The target is empty. Name one of {list(outcomes)}.")
    values = np.full((len(history), len(outcomes)), np.nan)
    for name, wanted in target.items():
        if name not in outcomes:
            raise ValueError(
                f"The target names {name!r}, which is not an outcome. "
                f"{suggest(name, outcomes)} For a target by subject, pass a Series."
            )
        values[:, outcomes.index(name)] = _by_subject(history, name, wanted)
    return values


def _by_subject(history: Panel, name: Hashable, wanted: Any) -> np.ndarray:
    if isinstance(wanted, pd.Series):
        wanted = history.align(wanted, "target")
    try:
        values = np.broadcast_to(np.asarray(wanted, dtype=float), len(history))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The target for {name!r} must be a number, a Series indexed by subject, "
            f"or an array of {len(history)} numbers in the order of `subjects`."
        ) from error
    if not np.isfinite(values).all():
        subject = history.subjects[~np.isfinite(values)].tolist()[0]
        raise ValueError(
            f"The target for {name!r} is missing or infinite for subject {subject!r}. "
            "Give a finite number, or leave the subject out."
        )
    return values
