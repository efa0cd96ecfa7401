"""Lung tumour growth under chemotherapy and radiotherapy (Geng et al., 2017)."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import truncnorm

MAX_DIAMETER = 13.0
NOISE = 0.01
CELLS_PER_CM3 = 5.8e8

# By stage: patients, then the mean, deviation and upper limit behind the log diameter.
_STAGES = np.array(
    [
        [1432, 1.72, 4.70, 5],
        [128, 1.96, 1.63, 13],
        [1306, 1.91, 9.40, 13],
        [7248, 2.76, 6.87, 13],
        [12840, 3.86, 8.82, 13],
    ]
)
_RESPONSE = CubicSpline([0, 0.4, 0.7, 1], [0, 0.2, 0.85, 1], bc_type="clamped")


def sphere_volume(diameter: np.ndarray | float) -> np.ndarray:
    return np.pi * np.power(diameter, 3) / 6


def sphere_diameter(volume: np.ndarray) -> np.ndarray:
    return np.cbrt(6 * volume / np.pi)


MAX_VOLUME = float(sphere_volume(MAX_DIAMETER))
_CAPACITY = float(sphere_volume(30.0))


class Sensitivities(NamedTuple):
    """A patient's hidden response to radiation and to the drug, and growth rate."""

    alpha: np.ndarray
    beta_c: np.ndarray
    rho: np.ndarray


def draw_patients(
    n_patients: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Sensitivities]:
    """Return the patients' types, first volumes and hidden parameters."""
    counts = _STAGES[:, 0]
    _, mean, std, top = rng.choice(_STAGES, n_patients, p=counts / counts.sum()).T
    limits = (np.log(0.3) - mean) / std, (np.log(top) - mean) / std
    diameter = np.exp(truncnorm.rvs(*limits, mean, std, random_state=rng))

    stds = np.array([0.168, 7.23e-3])
    covariance = np.outer(stds, stds) * np.array([[1, 0.87], [0.87, 1]])
    pairs = np.empty((0, 2))
    while len(pairs) < n_patients:
        drawn = rng.multivariate_normal([0.0398, 7e-5], covariance, 3 * n_patients)
        pairs = np.concatenate([pairs, drawn[(drawn > 0).all(axis=1)]])
    alpha, rho = pairs[:n_patients].T
    types = rng.integers(1, 4, n_patients)
    beta_c = rng.normal(0.028, 0.0007, n_patients) + 0.0028 * (types == 3)
    alpha = alpha + 0.00398 * (types == 1)
    return types, sphere_volume(diameter), Sensitivities(alpha, beta_c, rho)


def drug_input(chemo: np.ndarray) -> np.ndarray:
    """The concentration that a dose adds. It halves every day."""
    return 5 * _RESPONSE(chemo)


def growth_factor(
    volume: np.ndarray, drug: np.ndarray, radio: np.ndarray, patient: Sensitivities
) -> np.ndarray:
    """The ratio of tomorrow's volume to today's, before noise."""
    gray = 2 * _RESPONSE(radio)
    growth = patient.rho * np.log(_CAPACITY / np.maximum(volume, 1e-300))
    return 1 + growth - patient.beta_c * drug - patient.alpha * (gray + gray**2 / 10)


def grow(
    volume: np.ndarray,
    drug: np.ndarray,
    radio: np.ndarray,
    patient: Sensitivities,
    noise: np.ndarray,
) -> np.ndarray:
    """Advance a day. Recovery, at zero, and death, at the maximum, are final."""
    grown = volume * (growth_factor(volume, drug, radio, patient) + NOISE * noise)
    return np.where(volume >= MAX_VOLUME, MAX_VOLUME, grown.clip(0, MAX_VOLUME))
