"""Sequence models that summarise the past, in one pass or a few steps at a time."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

Memory = Any
"""What a backbone keeps of the steps so far. Only that backbone looks inside."""

_FUSED_ROWS = 300


class Backbone(nn.Module, ABC):
    """Maps each step's features, and perhaps its treatment, to a summary."""

    width: int

    @abstractmethod
    def read(
        self, features: Tensor, actions: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        """Summarise inputs of shape (batch, steps, size).

        Given `lengths`, the memory is that after so many steps of each sequence.
        """

    @abstractmethod
    def extend(
        self, features: Tensor, actions: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        """Go on from a memory, with inputs of shape (batch, paths, steps, size)."""


class Recurrent(Backbone):
    """An LSTM. With `n_actions`, it also reads the treatment about to be given."""

    def __init__(
        self,
        n_features: int,
        width: int,
        n_actions: int = 0,
        output: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.width, self.n_actions = width, n_actions
        self.lstm = nn.LSTM(n_features + n_actions, width, batch_first=True)
        self.output = output or nn.Identity()

    def read(
        self, features: Tensor, actions: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        inputs = self._inputs(features, actions)
        if lengths is None or (lengths == inputs.shape[1]).all():
            hidden, memory = self.lstm(inputs)
        else:
            packed = pack_padded_sequence(
                inputs, lengths.clamp(min=1).cpu(), True, enforce_sorted=False
            )
            packed, memory = self.lstm(packed)
            hidden, _ = pad_packed_sequence(packed, True, total_length=inputs.shape[1])
            memory = [part * (lengths > 0)[:, None] for part in memory]
        return self.output(hidden), [part.transpose(0, 1) for part in memory]

    def extend(
        self, features: Tensor, actions: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        inputs, shape = (
            self._inputs(features, actions).flatten(0, 1),
            features.shape[:2],
        )
        start = [part.expand(*shape, -1).flatten(0, 1) for part in memory]
        if inputs.shape[1] == 1 and (len(inputs) < _FUSED_ROWS or inputs.requires_grad):
            # The fused kernel costs more to set up than a small step takes.
            memory = torch.lstm_cell(inputs[:, 0], start, *self.lstm.all_weights[0])
            hidden = memory[0][:, None]
        else:
            hidden, memory = self.lstm(inputs, [p[None].contiguous() for p in start])
        return (
            self.output(hidden).unflatten(0, shape),
            [part.view(*shape, -1) for part in memory],
        )

    def _inputs(self, features: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([features, actions], -1) if self.n_actions else features


def representation(width: int, dropout: float) -> nn.Module:
    """The layer that turns a backbone's output into the representation."""
    return nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width), nn.ELU())
