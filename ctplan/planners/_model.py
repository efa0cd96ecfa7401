"""Forecasting, planning and ranking with any model that can roll forward."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ctplan.panel import Sequences
from ctplan.planners._base import BasePlanner
from ctplan.planners._chunks import in_chunks
from ctplan.planning import (
    Loss,
    Objective,
    Problem,
    Request,
    in_parts,
    plan_by_forecast,
)


class ModelPlanner(BasePlanner):
    """A planner whose fitted ``model_`` is a `ctplan.planning.Forecaster`."""

    model_: Any

    def _forecast(
        self, histories: Sequences, treatments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        device = self._device

        def forecast(
            chunk: np.ndarray, tensors: dict[str, Tensor]
        ) -> tuple[Tensor, ...]:
            plans = torch.from_numpy(treatments[chunk]).to(device)
            return self.model_.forecast(self.model_.encode(**tensors), plans)[:2]

        mean, std = in_chunks(forecast, histories, device)
        return mean, std

    def _plan(
        self, histories: Sequences, request: Request, max_surprise: float
    ) -> tuple[np.ndarray, ...]:
        def plan(chunk: np.ndarray, problem: Problem) -> tuple[Tensor, ...]:
            found = self._search(problem)
            return found, *self.model_.forecast(problem.state, found)[:2]

        return self._solve(plan, histories, request, max_surprise)

    def _rank(
        self, histories: Sequences, candidates: np.ndarray, request: Request
    ) -> tuple[np.ndarray, ...]:
        def rank(chunk: np.ndarray, problem: Problem) -> tuple[Tensor]:
            plans = torch.from_numpy(candidates[chunk]).to(self._device)
            return (-in_parts(self._loss(problem), plans).double(),)

        return self._solve(rank, histories, request, np.inf)

    def _search(self, problem: Problem) -> Tensor:
        return plan_by_forecast(problem)

    def _loss(self, problem: Problem) -> Loss:
        objective = Objective(problem, problem.usual)
        return lambda plans: objective.target_loss(objective.forecasts(plans))

    @property
    def _device(self) -> torch.device:
        return torch.device("cpu")

    @property
    def _doubt(self) -> Callable[[Any, Tensor], Tensor] | None:
        """`Problem.doubt`, if the model knows how little it knows of a subject."""
        return None

    def _solve(
        self,
        function: Callable[[np.ndarray, Problem], tuple[Tensor, ...]],
        histories: Sequences,
        request: Request,
        max_surprise: float,
    ) -> tuple[np.ndarray, ...]:
        device, care = self._device, self.support_.care
        usual = self._usual(histories, request.horizon)
        if device != torch.device("cpu"):
            care = copy.deepcopy(care).to(device)

        def pose(chunk: np.ndarray, tensors: dict[str, Tensor]) -> Problem:
            return Problem(
                request[chunk],
                self.model_,
                self.model_.encode(**tensors),
                self.calibration_,
                care,
                care.encode(**tensors),
                torch.from_numpy(usual[chunk]).to(device),
                max_surprise,
                self._doubt,
                lambda rows: pose(
                    chunk[rows], {k: v[rows] for k, v in tensors.items()}
                ),
            )

        return in_chunks(
            lambda chunk, tensors: function(chunk, pose(chunk, tensors)),
            histories,
            device,
            request.n_limits * request.horizon,
        )
