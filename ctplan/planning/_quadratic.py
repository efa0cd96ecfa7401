"""The convex problem inside each step of the dose search."""

import torch
from torch import Tensor

_ITERATIONS = 30
_STIFFNESS = 6.0


@torch.inference_mode()
def nearest_within(
    anchor: Tensor,
    box: tuple[Tensor, Tensor],
    rows: Tensor,
    limits: tuple[Tensor, Tensor],
    weights: Tensor,
) -> Tensor:
    """Stay near `anchor` and in `box`, and bring ``rows @ x`` within `limits`.

    Minimises ``|x - anchor|² + sum(weights * excess²)`` for a batch of problems, by the
    alternating direction method of multipliers. An infinite weight is a hard limit.
    """
    rows = rows * (box[1] > box[0])[:, None]
    norms = rows.norm(dim=-1).clamp(min=1e-9)
    identity = torch.eye(anchor.shape[1]).to(anchor).expand(len(anchor), -1, -1)
    matrix = torch.cat([rows / norms[..., None], identity], 1)
    low, high = (torch.cat([a / norms, b], 1) for a, b in zip(limits, box, strict=True))
    yields = _STIFFNESS / (_STIFFNESS + weights * norms.square())
    yields = torch.cat([yields, torch.zeros_like(anchor)], 1)

    inverse = torch.linalg.inv(identity + _STIFFNESS * matrix.mT @ matrix)
    projection = matrix @ inverse
    pull = (_STIFFNESS * projection @ matrix.mT).mT
    # As rows, so that each iteration's product and sum are one call.
    anchor, low, high, yields = (row[:, None] for row in (anchor, low, high, yields))
    base, shifted = anchor @ projection.mT, anchor @ matrix.mT
    for _ in range(_ITERATIONS):
        split = shifted.clamp(low, high).lerp(shifted, yields)
        fitted = base.baddbmm(shifted.lerp(split, 2), pull)
        shifted = shifted.add(fitted - split, alpha=1.7)
    return shifted[:, 0, rows.shape[1] :].clamp(*box)
