"""Whole batches, cut straight from a data set's arrays."""

from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np
import torch


class Examples(Protocol):
    """A data set that can select examples and pad them into tensors."""

    @property
    def lengths(self) -> np.ndarray: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any) -> Self: ...
    def padded(self) -> dict[str, torch.Tensor]: ...


class Rows:
    """Examples that need no padding: the rows of some named arrays."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self.arrays = arrays

    @property
    def lengths(self) -> np.ndarray:
        return np.ones(len(self))

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, key: Any) -> Self:
        return type(self)(**{name: array[key] for name, array in self.arrays.items()})

    def padded(self) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array) for name, array in self.arrays.items()}


class Batches:
    """A stand-in for ``DataLoader`` that does not collate example by example.

    Examples are grouped by length to within a factor of two, which bounds padding.
    """

    def __init__(self, examples: Examples, batch_size: int, shuffle: bool = False):
        self.examples = examples
        self.batch_size = batch_size
        self.shuffle = shuffle

    def __len__(self) -> int:
        return -(-len(self.examples) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[dict[str, torch.Tensor], torch.Tensor]]:
        order = self._order(len(self.examples))
        lengths = self.examples.lengths
        bands = np.floor(np.log2(lengths.max() / lengths[order]))
        batches = np.array_split(order[np.argsort(bands, kind="stable")], len(self))
        for index in self._order(len(self)):
            rows = batches[index]
            # skorch takes the batch's size from the target; the loss does not use it.
            yield self.examples[rows].padded(), torch.empty(len(rows))

    def _order(self, size: int) -> np.ndarray:
        return torch.randperm(size).numpy() if self.shuffle else np.arange(size)
