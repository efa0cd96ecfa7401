"""Working through any number of histories in bounded memory."""

from collections.abc import Callable, Sequence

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

    Fewer go together if each needs many `rollout_steps` kept for their gradients.
    """
    histories = histories.tail(MAX_HISTORY)
    chunks = by_length(histories, max(_ROLLOUT_STEPS // rollout_steps, 1))
    results = []
    for chunk in chunks:
        parts = function(chunk, as_tensors(histories[chunk], device))
        results.append([part.cpu().numpy() for part in parts])
    return join(results, chunks)


def by_length(histories: Sequences, size: int = _SUBJECTS) -> list[np.ndarray]:
    """Group subjects of similar length, which saves padding."""
    order = np.argsort(histories.lengths, kind="stable")
    return np.array_split(order, -(-len(order) // min(size, _SUBJECTS)))


def join(
    results: Sequence[Sequence[np.ndarray]], groups: list[np.ndarray]
) -> tuple[np.ndarray, ...]:
    """Put the results for groups of subjects back in the subjects' order."""
    restored = np.argsort(np.concatenate(groups))
    return tuple(np.concatenate(part)[restored] for part in zip(*results, strict=True))
