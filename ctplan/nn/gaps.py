"""Histories that end in a longer gap than nearly all those of training.

A network learns a gap's changes from the reading that closes it, so past the usual
lengths their sum is unchecked and can run away.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ctplan.nn.layout import Batch, Layout
from ctplan.nn.readings import Readings
from ctplan.nn.state import State

Summarise = Callable[[Batch], State]


def bridge_gaps(summarise: Summarise, batch: Batch, layout: Layout) -> State:
    """Summarise histories, with an estimate for each variable that is long overdue."""
    real = summarise(batch)
    overdue = is_overdue(real.readings, layout)
    if not overdue.any():
        return real
    # Following costs a pass a step, which covariates alone do not repay.
    followed = overdue & overdue[..., : layout.n_outcomes].any(-1, keepdim=True)
    faded = overdue & ~followed
    state = _follow(summarise, batch, layout, real, followed[:, 0])
    level, spread = fade(real.readings, layout)
    unknown = spread * real.readings.unseen * followed
    return state._replace(
        level=level.where(faded, state.level),
        variance=spread.where(faded, state.variance + unknown),
        loadings=state.loadings * ~faded[..., None],
    )


def is_overdue(readings: Readings, layout: Layout) -> Tensor:
    return readings.age > readings.age.new_tensor(layout.longest_gaps)


def fade(readings: Readings, layout: Layout) -> tuple[Tensor, Tensor]:
    """Return last readings as they revert, and their variance in typical changes.

    That grows with each step, up to the variance of the whole cohort.
    """
    last, _, ages, unseen, _ = readings
    retained = 1 - ages.new_tensor(layout.reversions)
    cohort = ages.new_tensor(layout.change_scales) ** -2
    return last * retained**ages, ages.minimum(cohort).where(unseen == 0, cohort)


def _follow(
    summarise: Summarise, batch: Batch, layout: Layout, real: State, overdue: Tensor
) -> State:
    """Feed forecasts back as readings under the treatments given, as a rollout does."""
    if not overdue.any():
        return real
    batch = batch._replace(values=batch.values.clone(), observed=batch.observed.clone())
    origins, ages = batch.lengths[:, None] - 1, real.readings.age[:, 0]
    intervals = ages.new_tensor(layout.intervals).ceil()
    due = (origins - ages + intervals).where(overdue, torch.inf)
    variance, loadings = map(torch.zeros_like, (real.variance, real.loadings))
    while (waiting := (due <= origins).any(1)).any():
        rows = waiting.nonzero()[:, 0]
        steps = due[rows].amin(1).long()
        state = summarise(Batch(*(part[rows] for part in batch)).head(steps + 1))
        filled, at = due[rows] == steps[:, None], (rows, steps)
        batch.values[at] = state.level[:, 0].where(filled, batch.values[at])
        batch.observed[at] |= filled
        variance[rows] += state.variance * filled[:, None]
        loadings[rows] += state.loadings * filled[:, None, :, None]
        due[rows] = (due[rows] + intervals).where(filled, due[rows])
    state = summarise(batch)
    # A forecast is no evidence: its doubt adds up, and it says nothing of the effects.
    return state._replace(
        variance=state.variance + variance,
        loadings=state.loadings + loadings,
        effects=real.effects,
    )
