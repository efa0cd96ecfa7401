"""Simulated intensive care readings, to stand in for MIMIC-III's."""

import numpy as np
from scipy.signal import lfilter

VITALS = {
    "heart rate": (85.0, 17.3),
    "red blood cell count": (3.55, 0.66),
    "sodium": (138.6, 5.27),
    "mean blood pressure": (79.4, 15.5),
    "systemic vascular resistance": (997, 355),
    "glucose": (140.5, 57.2),
    "chloride urine": (64.9, 48.3),
    "glascow coma scale total": (12.5, 3.59),
    "hematocrit": (31.0, 5.35),
    "positive end-expiratory pressure set": (6.16, 2.90),
    "respiratory rate": (19.1, 5.72),
    "prothrombin time pt": (15.4, 5.39),
    "cholesterol": (161.9, 51.3),
    "hemoglobin": (10.6, 1.90),
    "creatinine": (1.39, 1.48),
    "blood urea nitrogen": (26.2, 21.8),
    "bicarbonate": (24.2, 4.74),
    "calcium ionized": (1.45, 7.26),
    "partial pressure of carbon dioxide": (41.2, 9.64),
    "magnesium": (2.05, 0.41),
    "anion gap": (13.7, 3.99),
    "phosphorous": (3.51, 1.46),
    "venous pvo2": (43.9, 14.9),
    "platelets": (205.0, 113.4),
    "calcium urine": (5.42, 8.87),
}
"""Mean and standard deviation of each, under MIMIC-Extract's own spelling."""

_MEMORY = 0.9
_BURN_IN = 30


def simulate_vitals(
    n_subjects: int, n_hours: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw standardised readings of shape (subjects, hours, vitals).

    Half of the variance is the subject's own level, and half drifts by the hour.
    """
    shocks = rng.standard_normal((n_subjects, _BURN_IN + n_hours, len(VITALS)))
    drift = lfilter([np.sqrt(1 - _MEMORY**2)], [1, -_MEMORY], shocks, axis=1)
    level = rng.standard_normal((n_subjects, 1, len(VITALS)))
    return (level + drift[:, _BURN_IN:]) / np.sqrt(2)
