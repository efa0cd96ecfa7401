"""An observational study as arrays, and how well its two arms overlap."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression


class Study(NamedTuple):
    """Encoded covariates, arms coded 0 and 1, and scaled outcomes."""

    x: np.ndarray
    arm: np.ndarray
    y: np.ndarray

    def weights(self, propensity: np.ndarray, least: float) -> np.ndarray:
        """Return inverse-propensity weights by arm; zero where that arm is too rare."""
        chances = by_arm(propensity)
        counted = (self.arm[:, None] == [0, 1]) & (chances >= least)
        return counted / chances.clip(min=1e-6)


def by_arm(propensity: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - propensity, propensity])


def fit_logistic(study: Study) -> np.ndarray:
    """Fit a plain propensity, which no parameter of an estimator can change."""
    model = LogisticRegression(C=0.1, max_iter=1000).fit(_terms(study.x), study.arm)
    return np.r_[model.intercept_, model.coef_[0]]


def predict_logistic(coefficients: np.ndarray, x: np.ndarray) -> np.ndarray:
    return expit(coefficients[0] + _terms(x) @ coefficients[1:])


def overlap(study: Study, propensity: np.ndarray, least: float) -> pd.DataFrame:
    weights = study.weights(propensity, least)
    squares = np.square(weights).sum(axis=0).clip(min=1e-12)
    return pd.DataFrame(
        {
            "rows": np.bincount(study.arm),
            "effective_rows": weights.sum(axis=0) ** 2 / squares,
            "unsupported": (by_arm(propensity) < least).mean(axis=0),
        }
    )


def _terms(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x, np.square(x) / 4]).astype(float)
