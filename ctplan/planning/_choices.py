"""The search over options and dose levels."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from ctplan.planning._feasible import Feasible

Loss = Callable[[Tensor], Tensor]
"""Maps plans with an axis of candidates second to (subjects, candidates)."""

_MAX_ENUMERATED = 1024
_BEAM_WIDTH = 8
_SWEEPS = 2
# Subjects times plans in one rollout: enough to amortise overhead, yet fit in cache.
_ROWS = 8192


def in_parts(loss: Loss, plans: Tensor) -> Tensor:
    """Apply a loss to any number of candidates in bounded memory."""
    return torch.cat(
        [loss(part) for part in plans.split(max(_ROWS // len(plans), 1), 1)], 1
    )


@torch.no_grad()
def search_choices(loss: Loss, plan: Tensor, feasible: Feasible) -> Tensor:
    """Choose by beam search, which is exhaustive when there are few plans."""
    cells = [
        (step, index, plan.new_tensor(codes))
        for step in range(plan.shape[1])
        for index, codes in enumerate(feasible.choices)
        if codes is not None
    ]
    exhaustive = math.prod(len(codes) for *_, codes in cells) <= _MAX_ENUMERATED

    def best(beam: Tensor, width: int) -> Tensor:
        beam = feasible.repair(beam)
        losses, order = in_parts(loss, beam).sort(dim=1, stable=True)
        beam = beam.take_along_dim(order[..., None, None], 1)
        # Repair can make two plans the same, and a copy would waste a place.
        is_copy = torch.zeros_like(losses)
        is_copy[:, 1:] = (beam[:, 1:] == beam[:, :-1]).flatten(2).all(2)
        order = is_copy.argsort(dim=1, stable=True)
        return beam.take_along_dim(order[:, :width, None, None], 1)

    plan = feasible.repair(plan)
    for _ in range(1 if exhaustive else _SWEEPS):
        beam = plan[:, None]
        for step, index, codes in cells:
            if not exhaustive and beam.shape[1] > _BEAM_WIDTH:
                beam = best(beam, _BEAM_WIDTH)
            size, beam = beam.shape[1], beam.repeat_interleave(len(codes), 1)
            beam[:, :, step, index] = codes.repeat(size)
        plan = best(torch.cat([plan[:, None], beam], 1), 1)[:, 0]
    return plan
