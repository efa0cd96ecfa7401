"""How well the training data back a plan."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ctplan.metrics import factual_windows
from ctplan.nn.care import UsualCare
from ctplan.nn.layout import Layout
from ctplan.panel import Panel, Sequences
from ctplan.planners._chunks import MAX_HISTORY, in_chunks
from ctplan.planning import Floor
from ctplan.training import seeded, train

_UPDATES, _BATCH_SIZE, _MAX_SEQUENCES = 400, 32, 4000
# A plan with this share of the most surprise allowed was stopped by that limit.
_PRESSED = 0.95
# The share of readings at each end that may be slips, and the least margin past the
# rest, in standard deviations.
_STRAY_SHARE, _MIN_MARGIN = 1e-3, 4.0
# Shares of the real sequences that are more unusual, finest where they are fewest.
_SHARES = np.r_[np.linspace(1, 0.02, 99), np.geomspace(0.015, 1e-4, 20), 0]


@dataclass(frozen=True)
class Support:
    """A model of usual care, and how unusual it finds held-out real sequences."""

    care: UsualCare
    surprises: np.ndarray
    """Their quantiles, of shape (horizon, shares)."""
    extremes: np.ndarray
    """The lowest and highest scaled reading of each variable that the data back."""

    @classmethod
    def fit(
        cls,
        layout: Layout,
        training: Sequences,
        held_out: Sequences,
        rng: np.random.Generator,
    ) -> Self:
        parts = [s.segments(MAX_HISTORY) for s in (training, held_out)]
        pieces, checks = (s[rng.permutation(len(s))[:_MAX_SEQUENCES]] for s in parts)
        batch_size = int(np.clip(len(pieces) // 8, 1, _BATCH_SIZE))
        with seeded(int(rng.integers(2**63))):
            care = UsualCare(layout)
            train(
                care,
                pieces,
                checks,
                max_epochs=max(_UPDATES * batch_size // len(pieces), 1),
                batch_size=batch_size,
                learning_rate=0.02,
                weight_decay=0.01,
                averaging=0.9,
                patience=10,
                device="cpu",
                verbose=False,
            )
        support = cls(
            care.requires_grad_(False),
            np.empty((layout.max_horizon, len(_SHARES))),
            _extremes(training),
        )
        support._tabulate(layout, held_out, training)
        return support

    def of(self, histories: Sequences, plans: np.ndarray) -> np.ndarray:
        """Return the share of real sequences that are more unusual than each plan."""
        surprise = self._step_surprise(histories, plans).sum(axis=1)
        is_backed = ~self._wild_readings(histories).any(axis=1)
        return self._share(surprise, plans.shape[1]) * is_backed

    def warn_of_wild_readings(self, panel: Panel, histories: Sequences) -> None:
        subjects, variables = self._wild_readings(histories).nonzero()
        if len(subjects):
            record, name = panel[subjects[:1]], panel.roles.measured[variables[0]]
            column = record.table[name].to_numpy()
            row = np.flatnonzero(~np.isnan(column))[-1]
            warnings.warn(
                f"{name!r} is {column[row]:g} for {record.locate(row)}, far outside "
                "the training data, so nothing backs a forecast from it, and support "
                "is 0. Check the value and its units. Subjects like this: "
                f"{len(set(subjects))} of {len(panel)}.",
                stacklevel=4,
            )

    def floor(self, min_support: float, horizon: int) -> Floor:
        if not min_support:
            return Floor(0, -1, np.inf)
        limit = float(np.interp(-min_support, -_SHARES, self.surprises[horizon - 1]))
        return Floor(min_support, float(self._share(_PRESSED * limit, horizon)), limit)

    def apply(
        self, function: Callable[..., Tensor], histories: Sequences, *arrays: np.ndarray
    ) -> np.ndarray:
        """Call a function of the histories' contexts, and of their rows of `arrays`."""

        def call(chunk: np.ndarray, tensors: dict[str, Tensor]) -> tuple[Tensor]:
            rows = (torch.from_numpy(array[chunk]) for array in arrays)
            return (function(self.care.encode(**tensors), *rows),)

        return in_chunks(call, histories, "cpu")[0]

    def _wild_readings(self, histories: Sequences) -> np.ndarray:
        latest, (low, high) = histories.latest(histories.values), self.extremes
        return (latest < low) | (latest > high)

    def _share(self, surprise: np.ndarray | float, horizon: int) -> np.ndarray:
        table = self.surprises[horizon - 1] + 1e-9 * np.arange(len(_SHARES))
        return np.asarray(np.interp(surprise, table, _SHARES))

    def _step_surprise(self, histories: Sequences, plans: np.ndarray) -> np.ndarray:
        return self.apply(self.care.step_surprise, histories, plans[:, None])[:, 0]

    def _tabulate(
        self, layout: Layout, held_out: Sequences, training: Sequences
    ) -> None:
        windows = factual_windows(held_out, None, layout.max_horizon)
        if not len(windows.rows):
            windows = factual_windows(training, None, layout.max_horizon)
        totals = self._step_surprise(windows.histories, windows.treatments).cumsum(
            axis=1
        )
        for step, (total, scored) in enumerate(
            zip(totals.T, windows.scored.T, strict=True)
        ):
            if scored.any():
                self.surprises[step] = np.quantile(total[scored], 1 - _SHARES)
            else:  # No record is this long, so the last steps count as the earlier did.
                self.surprises[step] = self.surprises[step - 1] * (step + 1) / step


def _extremes(sequences: Sequences) -> np.ndarray:
    """Widen each range by half, to whole numbers that give away no one's reading."""
    shares, rows = [_STRAY_SHARE, 1 - _STRAY_SHARE], sequences.rows
    columns = (pd.Series(column[rows]) for column in sequences.values.T)
    low, high = np.nan_to_num([column.quantile(shares) for column in columns]).T
    margin = np.maximum((high - low) / 2, _MIN_MARGIN)
    return np.array([np.floor(low - margin), np.ceil(high + margin)])
