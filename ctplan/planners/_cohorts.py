"""Sharing a cohort out in blocks, to this process or to joblib's workers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from ctplan.panel import Sequences
from ctplan.planners._chunks import MAX_HISTORY, by_length, join
from ctplan.training import progress

_SECONDS_BEFORE_BAR = 2


def in_blocks(
    function: Callable[..., tuple[np.ndarray, ...]],
    histories: Sequences,
    *by_subject: Any,
    n_jobs: int | None,
    verbose: bool | None,
) -> tuple[np.ndarray, ...]:
    """Call a function of some histories and their parts of `by_subject`.

    The blocks do not depend on `n_jobs`, so neither does the result.
    """
    histories = histories.tail(MAX_HISTORY)
    blocks = by_length(histories)
    calls = (
        delayed(function)(histories[block].copy(), *(a[block] for a in by_subject))
        for block in blocks
    )
    parallel = Parallel(
        n_jobs if len(blocks) > 1 else 1, batch_size=1, return_as="generator"
    )
    results = []
    with progress(
        verbose,
        total=len(histories),
        unit="subject",
        delay=0 if verbose else _SECONDS_BEFORE_BAR,
    ) as bar:
        for result in parallel(calls):
            results.append(result)
            bar.update(len(result[0]))
    return join(results, blocks)
