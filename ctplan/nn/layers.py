"""Small building blocks that several methods share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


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
