"""Baselines that average a conditional density over the training rows."""

from typing import ClassVar

import numpy as np

from ctplan.density._marginals import Marginal
from ctplan.density._neural import BINS, NeuralDensity
from ctplan.density._parameters import density_class
from ctplan.density._study import Study
from ctplan.nn.families import Mixture, Spline
from ctplan.training import COUNT, Constraints


@density_class
class TARNet(NeuralDensity):
    """TARNet*: the plug-in of a normal density, with one variance for all rows.

    A saved file holds the predicted outcomes of up to 5,000 training rows.

    Parameters
    ----------
    %(neural)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], None]:
        family = Mixture(study.y.shape[1], 1)
        fitted = self._fit_conditionals(study, family, rng, shared_variance=True)
        return fitted.plug_in(rng), None


@density_class
class MixtureDensityNetwork(NeuralDensity):
    """The plug-in of a conditional mixture of normal densities.

    A saved file holds the predicted densities of up to 5,000 training rows.

    Parameters
    ----------
    n_components : int, default=5
        The number of components.
    %(neural)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralDensity._parameter_constraints,
        "n_components": [COUNT],
    }
    n_components: int = 5

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], None]:
        family = Mixture(study.y.shape[1], int(self.n_components))
        return self._fit_conditionals(study, family, rng).plug_in(rng), None


@density_class
class ConditionalFlow(NeuralDensity):
    """The plug-in of a conditional spline flow, which is the first stage of INFs.

    A saved file holds the predicted densities of up to 5,000 training rows.

    Parameters
    ----------
    n_bins : int, default=5
        Bins in the spline.
    %(neural)s

    Attributes
    ----------
    %(attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralDensity._parameter_constraints,
        "n_bins": [BINS],
    }
    n_bins: int = 5

    def _fit(
        self, study: Study, rng: np.random.Generator
    ) -> tuple[list[Marginal], None]:
        family = Spline(study.y.shape[1], int(self.n_bins))
        return self._fit_conditionals(study, family, rng).plug_in(rng), None
