"""Studies of a one-time treatment whose true outcome densities are known."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp, roots_hermitenorm
from scipy.stats import norm
from sklearn.datasets import make_moons

_MOON_NOISE, _ANGLE_NOISE = 0.75, 0.1


class OneTimeStudy(NamedTuple):
    """A sample, with the outcomes that a real study would not have."""

    X: pd.DataFrame
    """The covariates and the column ``treatment``."""
    y: np.ndarray
    """The observed outcomes."""
    potential: np.ndarray
    """Every row's outcome without and with treatment, on the first axis."""


@dataclass(frozen=True)
class PolynomialNormal:
    """One confounder, on which one arm depends linearly and the other quadratically.

    Parameters
    ----------
    shift : float, default=1.5
        How far apart the arms' covariates lie. Overlap is poor from about 3.

    Examples
    --------
    >>> np.exp(PolynomialNormal(shift=3).log_density([2.0], treatment=1)).round(4)
    array([0.1689])
    """

    shift: float = 1.5

    def sample(self, n_rows: int = 1000, *, random_state: Any = None) -> OneTimeStudy:
        """Draw a study in which half of the rows are treated."""
        rng = np.random.default_rng(random_state)
        arm = rng.permutation(np.arange(n_rows) % 2)
        x = rng.normal(self.shift * (1 - arm))
        return _study({"x": x}, arm, _means(x) + rng.standard_normal(n_rows))

    def log_density(self, y: ArrayLike, treatment: int) -> np.ndarray:
        """Return the true log-density of outcomes under treatment 0 or 1."""
        x = np.linspace(min(self.shift, 0) - 7, max(self.shift, 0) + 7, 1500)
        weights = norm.pdf(x) + norm.pdf(x, self.shift)
        logs = norm.logpdf(np.asarray(y)[..., None], _means(x)[treatment])
        return logsumexp(logs, -1, weights / weights.sum())

    def propensity(self, x: ArrayLike) -> np.ndarray:
        """Return the true chance of treatment."""
        return expit(self.shift * (self.shift / 2 - np.asarray(x)))


@dataclass(frozen=True)
class NoisyMoons:
    """Two outcomes, which turn noisy half-moons one way or the other.

    Examples
    --------
    >>> NoisyMoons().sample(10).potential.shape
    (2, 10, 2)
    """

    def sample(self, n_rows: int = 1000, *, random_state: Any = None) -> OneTimeStudy:
        """Draw a study in which each moon is an arm."""
        rng = np.random.default_rng(random_state)
        seed = int(rng.integers(2**32))
        x, arm = make_moons(n_rows, noise=_MOON_NOISE, random_state=seed)
        errors = rng.normal(0, _ANGLE_NOISE, n_rows)
        potential = np.stack([_turn(x, errors, each) for each in (0, 1)])
        return _study({"x1": x[:, 0], "x2": x[:, 1]}, arm, potential)

    def log_density(self, y: ArrayLike, treatment: int) -> np.ndarray:
        """Return the true log-density of pairs of outcomes under treatment 0 or 1."""
        angles = (np.arange(32) + 0.5) / 32 * np.pi
        moon = np.column_stack([np.cos(angles), np.sin(angles)])
        errors, weights = roots_hermitenorm(7)
        moons = np.concatenate([moon, [1, 0.5] - moon])
        centres = _turn(moons[:, None], _ANGLE_NOISE * errors, treatment)
        logs = norm.logpdf(np.asarray(y)[..., None, None, :], centres, _MOON_NOISE)
        return logsumexp(logs.sum(-1), (-2, -1), weights / weights.sum() / len(moons))


def _means(x: np.ndarray) -> np.ndarray:
    return np.stack([2.18 * x + 1.5, x**2 - 1.82 * x + 2])


def _turn(x: np.ndarray, errors: np.ndarray, arm: int) -> np.ndarray:
    angles = (1 - 2 * arm) * np.pi / 4 + errors
    turned = (x[..., 0] + 1j * x[..., 1]) * np.exp(-1j * angles)
    return np.stack([turned.real + errors, turned.imag + errors], -1)


def _study(
    columns: dict[str, np.ndarray], arm: np.ndarray, potential: np.ndarray
) -> OneTimeStudy:
    table = pd.DataFrame(columns | {"treatment": arm})
    return OneTimeStudy(table, potential[arm, np.arange(len(arm))], potential)
