"""Baselines that smooth weighted outcomes, with a kernel or a cosine series."""

from typing import ClassVar

import numpy as np
import torch
from scipy.linalg import solve
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from ctplan.density._base import BaseDensity
from ctplan.density._marginals import Histogram, Marginal, weighted_sum
from ctplan.density._neural import BINS, NeuralDensity
from ctplan.density._parameters import density_class
from ctplan.density._study import Study
from ctplan.nn.families import Mixture, Spline
from ctplan.training import COUNT, POSITIVE, Constraints

_MARGIN = 2.5
_MAX_PAIRED, _MAX_SOLVED, _CHUNK = 1000, 10_000, 2048


@density_class
class KernelDensityAIPTW(NeuralDensity):
    """A kernel density of predicted outcomes, with the A-IPTW correction.

    A saved file holds a fine histogram, whose limits reveal the outcome's extremes.

    Parameters
    ----------
    bandwidth : float, default=1.0
        The kernel's width, relative to the median distance between an arm's outcomes.
    %(neural)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralDensity._parameter_constraints,
        "bandwidth": [POSITIVE],
    }
    bandwidth: float = 1.0

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], np.ndarray]:
        family = Mixture(study.y.shape[1], 1)
        fitted = self._fit_conditionals(study, family, rng, shared_variance=True)
        means = family.parts(torch.from_numpy(fitted.parameters))[1][:, :, 0].numpy()
        propensity = self._fit_propensity(study, rng)
        weights = study.weights(propensity, self.min_propensity)
        arms = _corrected_samples(study.y, means, weights)
        return [
            _kernel_density(*sample, study, arm, self.bandwidth)
            for arm, sample in enumerate(arms)
        ], propensity


@density_class
class KernelMeanEmbedding(BaseDensity):
    """The distributional kernel mean embedding, or DKME (Muandet et al., 2021).

    Kernel ridge regression weights an arm's outcomes to match everyone's covariates.
    Its cost is cubic, so an arm may have at most 10,000 rows.

    A saved file holds a fine histogram, whose limits reveal the outcome's extremes.

    Parameters
    ----------
    ridge : float, default=0.001
        The penalty, for each row.
    covariate_bandwidth : float, default=1.0
        The covariate kernel's width, relative to the median distance between rows.
    bandwidth : float, default=1.0
        The same for the outcome kernel, within an arm.
    %(common)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **BaseDensity._parameter_constraints,
        "ridge": [POSITIVE],
        "covariate_bandwidth": [POSITIVE],
        "bandwidth": [POSITIVE],
    }
    ridge: float = 0.001
    covariate_bandwidth: float = 1.0
    bandwidth: float = 1.0

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], None]:
        if (largest := np.bincount(study.arm).max()) > _MAX_SOLVED:
            raise ValueError(
                f"An arm has {largest:,} rows, and the limit for a kernel mean "
                f"embedding is {_MAX_SOLVED:,}. Subsample, or use InterventionalFlow."
            )
        x = study.x.astype(float)
        gamma = (self.covariate_bandwidth * _median_distance(x)) ** -2
        marginals: list[Marginal] = []
        for arm in (0, 1):
            own = x[study.arm == arm]
            likeness = sum(
                rbf_kernel(own, x[part], gamma).sum(axis=1)
                for part in gen_batches(len(x), _CHUNK)
            )
            gram = rbf_kernel(own, gamma=gamma)
            gram[np.diag_indices(len(own))] += len(own) * self.ridge
            weights = solve(gram, likeness, assume_a="pos", overwrite_a=True)
            y = study.y[study.arm == arm]
            marginals.append(_kernel_density(y, weights, study, arm, self.bandwidth))
        return marginals, None


@density_class
class TruncatedSeries(NeuralDensity):
    """A cosine series fitted to a conditional flow, with the A-IPTW correction.

    The density is all but zero outside the range of the training outcomes.

    A saved file holds a fine histogram, whose limits reveal the outcome's extremes.

    Parameters
    ----------
    n_terms : int, default=10
        The number of cosines, for each outcome.
    n_bins : int, default=5
        Bins in the flow's spline.
    %(neural)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralDensity._parameter_constraints,
        "n_terms": [COUNT],
        "n_bins": [BINS],
    }
    n_terms: int = 10
    n_bins: int = 5

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], np.ndarray]:
        family = Spline(study.y.shape[1], int(self.n_bins))
        fitted = self._fit_conditionals(study, family, rng)
        propensity = self._fit_propensity(study, rng)
        weights = study.weights(propensity, self.min_propensity)
        rows, draws = fitted.draws(rng)
        arms = _corrected_samples(study.y[rows], draws, weights[rows])
        return [self._series(*sample, study) for sample in arms], propensity

    def _series(
        self, points: np.ndarray, weights: np.ndarray, study: Study
    ) -> Histogram:
        low, high = study.y.min(axis=0), study.y.max(axis=0)
        orders = np.arange(self.n_terms + 1)

        def cosines(values: np.ndarray) -> list[np.ndarray]:
            shares = ((values - low) / (high - low)).clip(0, 1).T[..., None]
            return list(np.where(orders, 2**0.5, 1) * np.cos(np.pi * orders * shares))

        coefficients = weighted_sum(weights, cosines(points))

        def density(axes: list[np.ndarray]) -> np.ndarray:
            first, *second = cosines(np.column_stack(axes))
            return (
                first @ coefficients @ second[0].T if second else first @ coefficients
            )

        return Histogram.of(density, low, high)


def _corrected_samples(
    y: np.ndarray, draws: np.ndarray, weights: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Write each arm's one-step (A-IPTW) estimate as points with signed weights.

    A row gives the model's draw with weight 1 - w, and its own outcome with weight w.
    """
    return [
        (np.concatenate([draws[:, arm], y]), np.concatenate([1 - own, own]))
        for arm, own in enumerate(weights.T)
    ]


def _kernel_density(
    points: np.ndarray, weights: np.ndarray, study: Study, arm: int, bandwidth: float
) -> Histogram:
    width = bandwidth * _median_distance(study.y[study.arm == arm])

    def density(axes: list[np.ndarray]) -> np.ndarray:
        total = np.zeros(())
        for part in gen_batches(len(points), _CHUNK):
            gaps = (points[part].T[..., None] - np.array(axes)[:, None]) / width
            total = total + weighted_sum(weights[part], list(np.exp(-np.square(gaps))))
        return total

    low, high = study.y.min(axis=0), study.y.max(axis=0)
    return Histogram.of(density, low - _MARGIN, high + _MARGIN)


def _median_distance(rows: np.ndarray) -> float:
    distances = pdist(rows[:: len(rows) // _MAX_PAIRED + 1])
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0
