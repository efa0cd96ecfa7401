"""Forecasting, planning and ranking with any model that can roll forward."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctplan.panel import Sequences
from ctplan.planners._base import BasePlanner
from ctplan.planning import Loss, Miss, plan_by_forecast

MAX_HISTORY = 256
"""The steps of a record that a model reads at once."""

# Subjects times plans in one rollout: enough to amortise overhead, yet fit in cache.
_ROWS = 8192
_SUBJECTS = 256


class ModelPlanner(BasePlanner):
    """A planner whose fitted ``model_`` is a `ctplan.planning.Forecaster`."""

    model_: Any

    def _forecast(
        self, histories: Sequences, treatments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, std = self._in_chunks(self.model_.forecast, histories, treatments)
        return mean, std

    def _plan(
        self, histories: Sequences, target: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, ...]:
        def plan(state: Any, target: Tensor, usual: Tensor) -> tuple[Tensor, ...]:
            found = self._search(state, target, usual)
            return found, *self.model_.forecast(state, found)

        return self._in_chunks(plan, histories, target, self._usual(histories, horizon))

    def _rank(
        self, histories: Sequences, candidates: np.ndarray, target: np.ndarray
    ) -> np.ndarray:
        def rank(
            state: Any, candidates: Tensor, target: Tensor, usual: Tensor
        ) -> tuple[Tensor]:
            loss = self._loss(state, target, usual)
            parts = candidates.split(_ROWS // len(candidates), 1)
            return (-torch.cat([loss(part) for part in parts], 1),)

        usual = self._usual(histories, candidates.shape[2])
        (scores,) = self._in_chunks(rank, histories, candidates, target, usual)
        return scores.astype(float)

    def _search(self, state: Any, target: Tensor, usual: Tensor) -> Tensor:
        n_options = self.transformer_.units_.n_options
        return plan_by_forecast(self.model_, state, target, usual, n_options)

    def _loss(self, state: Any, target: Tensor, usual: Tensor) -> Loss:
        return Miss.near(self.model_, state, target, usual).loss

    @property
    def _device(self) -> torch.device:
        return next(self.model_.buffers()).device

    def _tensors(self, sequences: Sequences) -> dict[str, Tensor]:
        return {k: v.to(self._device) for k, v in sequences.padded().items()}

    @torch.no_grad()
    def _in_chunks(
        self,
        function: Callable[..., tuple[Tensor, ...]],
        histories: Sequences,
        *arrays: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        """Apply a function of the state to some subjects at a time, by length."""
        histories = histories.tail(MAX_HISTORY)
        order, results = np.argsort(histories.lengths, kind="stable"), []
        for chunk in np.array_split(order, -(-len(order) // _SUBJECTS)):
            state = self.model_.encode(**self._tensors(histories[chunk]))
            inputs = [
                torch.from_numpy(array[chunk]).to(self._device) for array in arrays
            ]
            results.append([part.cpu().numpy() for part in function(state, *inputs)])
        restored = np.argsort(order)
        return tuple(np.concatenate(p)[restored] for p in zip(*results, strict=True))
