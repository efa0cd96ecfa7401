"""The latest reading of each variable, carried forward through gaps."""

from typing import NamedTuple

import torch
from torch import Tensor

from ctplan.nn.layout import Batch

N_FEATURES = 4
_MAX_INPUT = 8.0


class Readings(NamedTuple):
    """What is known of each variable at a step, from that step and earlier ones."""

    last: Tensor
    change: Tensor
    """The change a step up to a reading taken now, in typical changes; else zero."""
    age: Tensor
    """Steps since the last reading, or since the record began."""
    unseen: Tensor
    """One until the first reading."""
    early: Tensor
    """How long before its step the last reading was taken."""

    def features(self) -> Tensor:
        bounded = torch.cat([self.last, self.change], -1).clamp(-_MAX_INPUT, _MAX_INPUT)
        return torch.cat([bounded, (self.age + self.early).log1p(), self.unseen], -1)

    def advance(
        self, values: Tensor, taken: Tensor, early: Tensor, scales: Tensor
    ) -> "Readings":
        """Move on one step, at which the readings marked `taken` are made."""
        gap = self.age + 1
        change = (values - self.last) * (taken * (1 - self.unseen) / (gap * scales))
        skipped = ~taken
        return Readings(
            torch.where(taken, values, self.last),
            change,
            gap * skipped,
            self.unseen * skipped,
            torch.where(taken, early, self.early),
        )


def track(batch: Batch, scales: Tensor) -> tuple[Readings, Tensor]:
    """Do `Readings.advance` for whole sequences at once.

    Also returns, for every step, one plus the step of the last reading.
    """
    values, observed = batch.values, batch.observed
    steps = torch.arange(1, values.shape[1] + 1, device=values.device)[:, None]
    anchors = (steps * observed).cummax(1).values
    unseen = (anchors == 0).float()
    sources = (anchors - 1).clamp(min=0)
    last, early = (
        part.gather(1, sources) * (1 - unseen) for part in (values, batch.ages)
    )
    readings = Readings(last, last, (steps - anchors).float(), unseen, early)
    before = Readings(*(part[:, :-1] for part in readings))
    change = before.advance(values[:, 1:], observed[:, 1:], early[:, 1:], scales).change
    change = torch.cat([torch.zeros_like(change[:, :1]), change], 1)
    return readings._replace(change=change), anchors


def sum_between_readings(increments: Tensor, anchors: Tensor) -> Tensor:
    """Total the one-step terms that share a gap, for every step that ends one.

    `increments` has shape (batch, steps - 1, variables, terms). The result has one
    more step: entry t sums the terms since the last reading at or before step t, up
    to the next reading or the sequence's end.
    """
    batch, transitions, *rest = increments.shape
    index = anchors[..., None].expand(-1, -1, -1, rest[-1])
    totals = increments.new_zeros(batch, transitions + 2, *rest)
    return totals.scatter_add(1, index[:, :-1], increments).gather(1, index)
