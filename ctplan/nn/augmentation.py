"""Making some training records as incomplete as a history may be."""

import torch

from ctplan.nn.layout import Batch

_SHARE_WITH_GAPS, _MAX_GAP_RATE = 0.1, 0.3
_SHARE_STARTING_LATE, _MAX_DELAY = 0.1, 8


def start_late(batch: Batch) -> Batch:
    """Drop a few subjects' first steps, as a history may begin at any time."""
    lengths, n_steps = batch.lengths, batch.values.shape[1]
    chance, share = batch.values.new_empty(2, len(lengths)).uniform_()
    delays = (share * (lengths // 4).clamp(max=_MAX_DELAY)).ceil().long()
    delays = delays * (chance < _SHARE_STARTING_LATE)
    steps = (torch.arange(n_steps, device=lengths.device) + delays[:, None])[..., None]
    inside, steps = steps < n_steps, steps.clamp(max=n_steps - 1)
    late = batch.along_time(lambda part: part.take_along_dim(steps, 1))
    late.known[:, 0] &= batch.known[:, 0]
    late = late._replace(lengths=lengths - delays)
    return late.masked(inside, inside)


def open_gaps(batch: Batch) -> Batch:
    """Hide cells of a few subjects, so that complete data teach about gaps too."""
    values = batch.values
    chance, share = values.new_empty(2, len(values), 1, 1).uniform_()
    rates = share * _MAX_GAP_RATE * (chance < _SHARE_WITH_GAPS)
    rows = torch.rand_like(values[..., :1]) > rates / 2
    observed = rows & (torch.rand_like(values) > rates)
    # A row's treatment leads to the next step, or with the other timing to its own.
    rows = rows.roll(int(torch.randint(2, ())), 1)
    return batch.masked(
        observed, rows & (torch.rand_like(batch.treatments) > rates / 4)
    )
