"""Interventional normalizing flows."""

from typing import ClassVar

import numpy as np
from scipy.stats import iqr

from ctplan.density._marginals import Average, Marginal
from ctplan.density._neural import BINS, NeuralDensity
from ctplan.density._parameters import density_class
from ctplan.density._study import Study
from ctplan.nn.families import Spline
from ctplan.nn.infs import Target
from ctplan.training import NON_NEGATIVE, Constraints, Rows

_UPDATES = 250


@density_class
class InterventionalFlow(NeuralDensity):
    """Interventional normalizing flows, or INFs (Melnychuk et al., ICML 2023).

    A nuisance flow learns the outcome given the covariates, and another network the
    propensity. A small target flow for each arm is then fitted to their doubly robust
    estimate. See :doc:`/methods/density`.

    A saved file holds the target flows, and no training row.

    Parameters
    ----------
    correction : bool, default=True
        Apply the one-step bias correction. False fits the plug-in density alone.
    n_bins : int, default=5
        Bins in the nuisance flow's spline.
    target_bins : int, default=8
        Bins in the target flows' splines.
    smoothing : float, default=0.3
        The width of a normal kernel that smooths the correction, in deviations of an
        arm's outcomes. Without it, the correction's noise shows as false bumps.
    %(neural)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralDensity._parameter_constraints,
        "correction": ["boolean"],
        "n_bins": [BINS],
        "target_bins": [BINS],
        "smoothing": [NON_NEGATIVE],
    }
    correction: bool = True
    n_bins: int = 5
    target_bins: int = 8
    smoothing: float = 0.3

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], np.ndarray]:
        n_outcomes = study.y.shape[1]
        nuisance = Spline(n_outcomes, int(self.n_bins))
        fitted = self._fit_conditionals(study, nuisance, rng)
        propensity = self._fit_propensity(study, rng)
        weights = study.weights(propensity, self.min_propensity) * self.correction
        rows, draws = fitted.draws(rng)
        widths = self.smoothing * iqr(draws, axis=0, scale="normal")
        blur, own = widths * rng.standard_normal(draws.shape), weights[rows]
        points = np.stack([draws, study.y[rows, None] + blur, draws + blur], axis=1)
        weights = np.stack([np.ones_like(own), own, -own], axis=1)
        sample = Rows(
            points=points.astype(np.float32), weights=weights.astype(np.float32)
        )
        target = Target(Spline(n_outcomes, int(self.target_bins)))
        self._polish(target, sample, _UPDATES, rng)
        flows = target.flows.numpy()
        return [Average(target.family, flow[None]) for flow in flows], propensity
