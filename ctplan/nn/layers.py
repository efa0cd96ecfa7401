"""Small building blocks that several methods share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

Memory = tuple[Tensor, ...]
"""What a backbone keeps of the steps so far, as tensors with the batch first."""


class Perceptron(nn.Module):
    """Hidden layers beside a linear shortcut, starting out as the zero function."""

    def __init__(self, n_inputs: int, width: int, n_outputs: int, depth: int = 1):
        super().__init__()
        layers: list[nn.Module] = []
        for size in [n_inputs] + [width] * (depth - 1):
            layers += [nn.Linear(size, width), nn.SiLU()]
        self.hidden = nn.Sequential(*layers)
        self.output = nn.Linear(width, n_outputs)
        self.shortcut = nn.Linear(n_inputs, n_outputs, bias=False)
        for parameter in (*self.output.parameters(), self.shortcut.weight):
            nn.init.zeros_(parameter)

    def forward(self, *parts: Tensor) -> Tensor:
        inputs = torch.cat(parts, -1)
        return self.output(self.hidden(inputs)) + self.shortcut(inputs)


class Recurrent(nn.Module):
    """One LSTM layer that reads whole sequences or one step at a time."""

    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(n_inputs, width, batch_first=True)

    def forward(self, inputs: Tensor, memory: Memory | None = None) -> Tensor:
        start = None if memory is None else (memory[0][None], memory[1][None])
        return self.lstm(inputs, start)[0]

    def read(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Memory]:
        """Return the outputs, and the memory after each sequence's own length."""
        if (lengths == inputs.shape[1]).all():
            outputs, memory = self.lstm(inputs)
        else:
            packed = pack_padded_sequence(
                inputs, lengths.clamp(min=1).cpu(), True, enforce_sorted=False
            )
            packed, memory = self.lstm(packed)
            outputs, _ = pad_packed_sequence(packed, True, total_length=inputs.shape[1])
        return outputs, tuple(part[0] * (lengths > 0)[:, None] for part in memory)

    def step(self, inputs: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Read one more step, for inputs of shape (batch, paths, features)."""
        batch, paths, _ = inputs.shape
        start = [
            part.reshape(batch, -1, part.shape[-1]).expand(-1, paths, -1).flatten(0, 1)
            for part in memory
        ]
        weights = self.lstm.all_weights[0]
        hidden, cell = (
            part.unflatten(0, (batch, paths))
            for part in torch.lstm_cell(inputs.flatten(0, 1), start, *weights)
        )
        return hidden, (hidden, cell)


@contextmanager
def frozen(*modules: nn.Module) -> Iterator[None]:
    """Let gradients pass through these modules without reaching their weights."""
    weights = [p for module in modules for p in module.parameters() if p.requires_grad]
    for weight in weights:
        weight.requires_grad_(False)
    try:
        yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average over the entries that count; zero if there are none."""
    return (values * mask).sum() / mask.sum().clamp(min=1)
