"""The fitted density of one arm, on the model's scale.

Outcomes have shape (points, outcomes). `cdf` is for one outcome only.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from ctplan.nn.families import Family

_CELLS_AT_ONCE = 2_000_000
_LEAST_DENSITY = 1e-10
_N_CELLS = {1: 2000, 2: 160}


class Marginal(Protocol):
    def log_prob(self, y: np.ndarray) -> np.ndarray: ...
    def cdf(self, y: np.ndarray) -> np.ndarray: ...
    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray: ...


@dataclass(frozen=True)
class Average:
    """The mean of some members of a family: a plug-in estimate, or a single flow."""

    family: Family
    parameters: np.ndarray

    def log_prob(self, y: np.ndarray) -> np.ndarray:
        totals = self._over_members(self.family.log_prob, torch.logsumexp, y)
        return totals - np.log(len(self.parameters))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._over_members(self.family.cdf, torch.mean, y)

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        members = rng.integers(len(self.parameters), size=size)
        uniform = torch.from_numpy(rng.random((size, self.family.n_outcomes + 1)))
        step = _CELLS_AT_ONCE // self.family.n_parameters
        parts = zip(
            torch.from_numpy(members).split(step), uniform.split(step), strict=True
        )
        parameters = torch.tensor(self.parameters).double()
        return torch.cat([self.family.draw(parameters[m], u) for m, u in parts]).numpy()

    def _over_members(
        self,
        function: Callable[..., Tensor],
        reduce: Callable[..., Tensor],
        y: np.ndarray,
    ) -> np.ndarray:
        parameters = torch.tensor(self.parameters).double()
        parts = torch.tensor(y)[:, None].split(
            max(_CELLS_AT_ONCE // parameters.numel(), 1)
        )
        return torch.cat(
            [reduce(function(parameters, part), 1) for part in parts]
        ).numpy()


@dataclass(frozen=True)
class Histogram:
    """A density that is constant on each of many small cells, and fades outside."""

    low: np.ndarray
    high: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(
        cls,
        function: Callable[[list[np.ndarray]], np.ndarray],
        low: np.ndarray,
        high: np.ndarray,
    ) -> Self:
        """Make a density of a function of the cells' centres, which may be negative."""
        size = _N_CELLS[len(low)]
        centres = low + (np.arange(size)[:, None] + 0.5) / size * (high - low)
        values = function(list(centres.T))
        values = (values / values.max()).clip(min=_LEAST_DENSITY)
        return cls(low, high, values / values.sum())

    @property
    def _widths(self) -> np.ndarray:
        return (self.high - self.low) / len(self.masses)

    def log_prob(self, y: np.ndarray) -> np.ndarray:
        inside = y.clip(self.low, self.high)
        cells = ((inside - self.low) / self._widths).astype(int)
        masses = self.masses[tuple(cells.clip(max=len(self.masses) - 1).T)]
        beyond = np.abs(y - inside).sum(axis=1)
        outside = np.log(_LEAST_DENSITY) - beyond
        return np.where(beyond > 0, outside, np.log(masses / self._widths.prod()))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        edges = np.linspace(self.low[0], self.high[0], len(self.masses) + 1)
        return np.interp(y[:, 0], edges, np.r_[0, self.masses.cumsum()])

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        drawn = rng.choice(self.masses.size, size, p=self.masses.ravel())
        cells = np.column_stack(np.unravel_index(drawn, self.masses.shape))
        return self.low + (cells + rng.random(cells.shape)) * self._widths


def weighted_sum(weights: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """Sum over points the outer product of their rows in one or two matrices."""
    if len(factors) == 1:
        return weights @ factors[0]
    return (factors[0].T * weights) @ factors[1]
