"""Scaled records on the time grid, padded only when a batch is needed."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + length)`` for each pair."""
    offsets = np.cumsum(lengths) - lengths
    return np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Sequences:
    """Sequences of steps, as ranges of rows in two shared arrays.

    Selecting or cutting sequences copies no steps, and a long one costs the others
    no padding.

    Attributes
    ----------
    values : ndarray of shape (n_steps, n_outcomes + n_covariates)
        Scaled measurements, NaN where none was taken.
    treatments : ndarray of shape (n_steps, n_treatments)
        The treatment that led to each step, whatever the table's timing: a dose as
        a share of its range, or the number of an option. NaN where unknown.
    static : ndarray of shape (n_sequences, n_static)
        Encoded static features.
    starts, lengths : ndarray of shape (n_sequences,)
        The first row of each sequence, and its number of steps.
    ages : ndarray or None
        How long before its step each of `values` was measured, in steps.
    """

    values: np.ndarray
    treatments: np.ndarray
    static: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    ages: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, key: Any) -> Self:
        return replace(
            self,
            static=self.static[key],
            starts=self.starts[key],
            lengths=self.lengths[key],
        )

    @property
    def rows(self) -> np.ndarray:
        """The row of every step, sequence by sequence."""
        return ranges(self.starts, self.lengths)

    @property
    def owners(self) -> np.ndarray:
        """The sequence of every entry of `rows`."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def copy(self) -> Self:
        """Copy out the steps in use, so that a selection is cheap to send."""
        rows = self.rows
        return replace(
            self,
            values=self.values[rows],
            treatments=self.treatments[rows],
            starts=np.cumsum(self.lengths) - self.lengths,
            ages=None if self.ages is None else self.ages[rows],
        )

    def head(self, lengths: np.ndarray) -> Self:
        """Keep each sequence's first steps."""
        return replace(self, lengths=np.minimum(self.lengths, lengths))

    def tail(self, length: int) -> Self:
        """Keep each sequence's last steps."""
        kept = np.minimum(self.lengths, length)
        return replace(self, starts=self.starts + self.lengths - kept, lengths=kept)

    def segments(self, length: int) -> Self:
        """Cut long sequences into even pieces that hold each transition once."""
        counts = np.maximum(1, -(-(self.lengths - 1) // (length - 1)))
        whole = self[np.repeat(np.arange(len(self)), counts)]
        number = ranges(np.zeros_like(counts), counts)
        first, last = (
            (whole.lengths - 1) * edge // np.repeat(counts, counts)
            for edge in (number, number + 1)
        )
        return replace(whole, starts=whole.starts + first, lengths=last - first + 1)

    def latest(self, values: np.ndarray) -> np.ndarray:
        """Return each sequence's last reading in each column of `values`, or NaN."""
        steps = np.arange(len(values))[:, None]
        last = np.maximum.accumulate(np.where(np.isnan(values), -1, steps))
        rows = last[self.starts + self.lengths - 1]
        readings = np.take_along_axis(values, rows, axis=0)
        return np.where(rows >= self.starts[:, None], readings, np.nan)

    def padded(self) -> dict[str, torch.Tensor]:
        """Return the sequences as tensors of one length, with their masks.

        Returns
        -------
        dict of torch.Tensor
            ``values`` and its mask ``observed``, ``treatments`` and its mask
            ``known``, all of shape (n_sequences, n_steps, n_columns) and zero where
            masked; then ``static``, ``lengths`` and the values' ``ages``.
        """
        # Two steps at least, so that there is a transition to compute on.
        steps = np.arange(max(self.lengths.max(), 2))
        inside = (steps < self.lengths[:, None])[..., None]
        rows = np.minimum(self.starts[:, None] + steps, len(self.values) - 1)
        arrays = {"static": self.static.copy(), "lengths": self.lengths.copy()}
        for name, mask in (("values", "observed"), ("treatments", "known")):
            cells = getattr(self, name)[rows]
            arrays[mask] = inside & ~np.isnan(cells)
            arrays[name] = np.where(arrays[mask], cells, np.float32(0))
        ages = np.float32(0) if self.ages is None else self.ages[rows]
        arrays["ages"] = ages * arrays["observed"]
        return {name: torch.from_numpy(array) for name, array in arrays.items()}
