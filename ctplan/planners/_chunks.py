"""Working through any number of histories in bounded memory."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ctplan.panel import Sequences

MAX_HISTORY = 256
"""The steps of a record that a model reads at once."""

_SUBJECTS, _ROLLOUT_STEPS = 256, 30_000


def as_tensors(sequences: Sequences, device: torch.device | str) -> dict[str, Tensor]:
    return {name: tensor.to(device) for name, tensor in sequences.padded().items()}


@torch.no_grad()
def in_chunks(
    function: Callable[[np.ndarray, dict[str, Tensor]], tuple[Tensor, ...]],
    histories: Sequences,
    device: torch.device | str,
    rollout_steps: int = 1,
) -> tuple[np.ndarray, ...]:
    """Call a function of some subjects' positions and tensors, and join its results.

    Subjects of similar length go together, which saves padding. Fewer do if each
    needs many `rollout_steps` kept for their gradients.
    """
    histories = histories.tail(MAX_HISTORY)
    order, results = np.argsort(histories.lengths, kind="stable"), []
    size = min(max(_ROLLOUT_STEPS // rollout_steps, 1), _SUBJECTS)
    for chunk in np.array_split(order, -(-len(order) // size)):
        parts = function(chunk, as_tensors(histories[chunk], device))
        results.append([part.cpu().numpy() for part in parts])
    restored = np.argsort(order)
    return tuple(np.concatenate(part)[restored] for part in zip(*results, strict=True))
