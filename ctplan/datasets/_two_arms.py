"""Randomised studies with no covariates, for counterfactual bounds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import Mixture, Normal

from ctplan.datasets._simulator import check_choice

# For each arm, the components' weights, means and deviations.
_SHAPES = {
    "normal": ([(1.0, 0.0, 1.0)], [(1.0, 0.0, 1.0)]),
    "multimodal": (
        [(0.7, -0.5, 1.5), (0.3, 1.5, 0.5)],
        [(0.3, -2.5, 0.35), (0.4, 0.5, 0.75), (0.3, 2.0, 0.5)],
    ),
}


@dataclass(frozen=True)
class TwoArms:
    """The synthetic data of Melnychuk et al. (NeurIPS 2023).

    They fix each arm's distribution and nothing else, so no counterfactual is true.

    Parameters
    ----------
    shape : {"normal", "multimodal"}, default="normal"
        Two standard normal arms, or mixtures of two and of three components.

    Examples
    --------
    >>> TwoArms("multimodal").bgm([1.0], treatment=0).round(2)
       same_direction  opposite_direction
    0            1.15               -0.25
    """

    shape: str = "normal"

    def __post_init__(self) -> None:
        check_choice("shape", self.shape, tuple(_SHAPES))

    def sample(
        self, n_per_arm: int = 1000, *, random_state: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the treatments, 0 or 1, and the outcomes."""
        rng = np.random.default_rng(random_state)
        outcomes = [self._arm(arm).sample(n_per_arm, rng=rng) for arm in (0, 1)]
        return np.repeat([0, 1], n_per_arm), np.concatenate(outcomes)

    def bgm(self, y: ArrayLike, treatment: int) -> pd.DataFrame:
        """Return the exact answers that :class:`ctplan.bounds.BGM` estimates."""
        ranks = self._arm(treatment).cdf(np.atleast_1d(y).astype(float))
        other = self._arm(1 - treatment)
        return pd.DataFrame(
            {
                "same_direction": other.icdf(ranks),
                "opposite_direction": other.iccdf(ranks),
            }
        )

    def _arm(self, arm: int) -> Any:
        weights, means, deviations = zip(*_SHAPES[self.shape][arm], strict=True)
        parts = [Normal(mu=m, sigma=s) for m, s in zip(means, deviations, strict=True)]
        return Mixture(parts, weights=weights)
