"""Exact counterfactuals for a structural function that is known."""

from collections.abc import Callable

import numpy as np
from contourpy import contour_generator

Structural = Callable[[np.ndarray, np.ndarray], np.ndarray]


class LevelSet:
    """The noise in the unit square that could have led to an observed outcome.

    Use it to get the true answer of a simulation, to compare with bounds.

    Parameters
    ----------
    function : callable
        The factual arm's outcome, from two arrays of uniform noise.
    y : float
        The outcome that was seen.
    resolution : int, default=1000
        Grid points along each side of the square.

    Attributes
    ----------
    points : ndarray of shape (2, n_points)
        Points along the level set.
    density : float
        The density of the outcome at `y`.

    Examples
    --------
    >>> seen = LevelSet(lambda u1, u2: u1 + u2, 1.0)
    >>> round(seen.mean(lambda u1, u2: u1 - u2 + 1), 3)
    1.0
    """

    def __init__(self, function: Structural, y: float, resolution: int = 1000) -> None:
        # Finest near the edges, where outcomes with long tails change fastest.
        axis = np.sin(np.pi * (np.arange(resolution) + 0.5) / resolution / 2) ** 2
        curves = contour_generator(
            axis, axis, function(*np.meshgrid(axis, axis))
        ).lines(y)
        if not len(curves):
            raise ValueError(f"The function never takes the value {y!r}.")
        starts, ends = (
            np.concatenate([np.asarray(curve)[part] for curve in curves]).T
            for part in (slice(-1), slice(1, None))
        )
        self.points = (starts + ends) / 2
        steps = 1e-3 * np.minimum(self.points, 1 - self.points)
        slopes = [
            (function(*(self.points + step)) - function(*(self.points - step)))
            / (2 * step.sum(0))
            for step in np.eye(2)[..., None] * steps
        ]
        self._masses = np.hypot(*(ends - starts)) / np.hypot(*slopes)
        self.density = float(self._masses.sum())

    def mean(self, function: Structural) -> float:
        """Return the expected outcome under the other arm's function.

        Parameters
        ----------
        function : callable
            The counterfactual arm's outcome, from the same noise.

        Returns
        -------
        float
        """
        return float(np.average(function(*self.points), weights=self._masses))
