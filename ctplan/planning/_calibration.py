"""The distribution of forecast errors, as measured on held-out subjects."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import qmc, rankdata, t

# Errors are tabulated at these normal scores, and extended linearly beyond them.
_SCORES = np.linspace(-2.4, 2.4, 25)
# With fewer held-out errors than this, their tails say less than the model does.
_MIN_ERRORS = 100
# Real care varies, so a model's own errors largely cancel over it. Under a steady plan
# they add up. This much of the noise, for so many steps, is allowed for that.
_DRIFT, _DRIFT_STEPS = 0.1, 20
_N_DRAWS = 1024


@dataclass(frozen=True)
class Calibration:
    """Errors in forecast standard deviations, for each step and outcome.

    Each has its own distribution, and a normal copula ties them together. Nothing
    here belongs to any one subject.
    """

    quantiles: np.ndarray
    """Of shape (horizon, outcomes, scores)."""
    root: np.ndarray
    """The Cholesky factor of the copula's correlations, step by step."""

    @classmethod
    def fit(cls, errors: np.ndarray, n_subjects: int) -> Self:
        """Take errors of shape (windows, horizon, outcomes), NaN where unknown.

        One subject's windows are far from independent, so the tails widen as Student's
        t does for the number of subjects.
        """
        widening = (
            t.ppf(0.95, max(n_subjects, 3))
            / special.ndtri(0.95)
            * np.sqrt(1 + 1 / n_subjects)
        )
        _, horizon, n_outcomes = errors.shape
        widening = widening * np.sqrt(
            1 + _DRIFT**2 * np.arange(horizon).clip(max=_DRIFT_STEPS)
        )
        quantiles = np.empty((horizon, n_outcomes, len(_SCORES)))
        for outcome in range(n_outcomes):
            table = _SCORES
            for step, column in enumerate(errors[:, :, outcome].T):
                if len(seen := column[~np.isnan(column)]) >= _MIN_ERRORS:
                    table = np.quantile(seen, special.ndtr(_SCORES), method="weibull")
                    table = np.median(seen) + widening[step] * (table - np.median(seen))
                quantiles[step, outcome] = table
        return cls(quantiles, _copula_root(errors))

    def quantile(self, level: float | np.ndarray, horizon: int) -> np.ndarray:
        """Return the errors at some levels, with shape (..., horizon, outcomes)."""
        shape = (*np.shape(level), horizon, self.quantiles.shape[1])
        return self._at(np.broadcast_to(special.ndtri(level)[..., None, None], shape))

    def interval(self, coverage: float, horizon: int) -> np.ndarray:
        """Return the two ends of a central interval, which holds the forecast."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, got {coverage!r}.")
        low, high = self.quantile(np.array([1 - coverage, 1 + coverage]) / 2, horizon)
        return np.array([low.clip(max=0), high.clip(min=0)])

    def sample(
        self, horizon: int, n_draws: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw whole trajectories of errors."""
        size = horizon * self.quantiles.shape[1]
        return self._correlate(rng.standard_normal((n_draws, size)))

    def even_sample(self, horizon: int) -> np.ndarray:
        """Return the same evenly spread trajectories at every call."""
        sobol = qmc.Sobol(horizon * self.quantiles.shape[1], rng=0)
        return self._correlate(
            special.ndtri(sobol.random(_N_DRAWS).clip(1e-9, 1 - 1e-9))
        )

    def _correlate(self, normal: np.ndarray) -> np.ndarray:
        size = normal.shape[1]
        scores = normal @ self.root[:size, :size].T
        return self._at(scores.reshape(len(normal), -1, self.quantiles.shape[1]))

    def _at(self, scores: np.ndarray) -> np.ndarray:
        errors = np.empty(scores.shape)
        for cell in np.ndindex(scores.shape[-2:]):
            table, wanted = self.quantiles[cell], scores[(..., *cell)]
            beyond = wanted - wanted.clip(_SCORES[0], _SCORES[-1])
            slope = (table[-1] - table[0]) / (_SCORES[-1] - _SCORES[0])
            errors[(..., *cell)] = np.interp(wanted, _SCORES, table) + slope * beyond
        return errors


def _copula_root(errors: np.ndarray) -> np.ndarray:
    n_windows, horizon, n_outcomes = errors.shape
    columns = errors.reshape(n_windows, horizon * n_outcomes)
    ranks = rankdata(columns, axis=0, nan_policy="omit") if n_windows else columns
    scores = special.ndtri(ranks / (np.isfinite(columns).sum(axis=0) + 1))
    measured = pd.DataFrame(scores).corr(min_periods=_MIN_ERRORS).to_numpy()
    # Where too few pairs were seen, assume that errors add up as in a random walk.
    steps = np.arange(1, horizon + 1)
    walk = np.sqrt(np.minimum.outer(steps, steps) / np.maximum.outer(steps, steps))
    pairwise = np.where(np.isnan(measured), np.kron(walk, np.eye(n_outcomes)), measured)
    values, vectors = np.linalg.eigh(pairwise)
    root = np.linalg.cholesky(vectors * values.clip(min=1e-4) @ vectors.T)
    return root / np.linalg.norm(root, axis=1, keepdims=True)


def chance_within(
    limits: tuple[np.ndarray, np.ndarray],
    mean: np.ndarray,
    std: np.ndarray,
    errors: np.ndarray,
) -> np.ndarray:
    """Return each subject's chance of being within all limits that are not NaN."""
    low, high = ((limit - mean) / std for limit in limits)
    inside = np.ones((len(mean), len(errors)), dtype=bool)
    for cell in np.argwhere(~np.isnan(low).all(axis=0)):
        drawn, cells = errors[(..., *cell)], (..., *cell, None)
        inside &= ~((drawn < low[cells]) | (drawn > high[cells]))
    return inside.mean(axis=1)
