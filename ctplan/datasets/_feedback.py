"""A linear system in which the dose follows a covariate that drives the outcome."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from ctplan.datasets._simulator import Noise, Simulator, Step, check_choice
from ctplan.panel import Panel, Roles

_COVARIATE_MEMORY, _OUTCOME_MEMORY, _OUTCOME_NOISE = 0.5, 0.8, 0.1
_BURN_IN = 20


class FeedbackSimulator(Simulator):
    """Time-varying confounding with an effect known in closed form.

    With standard normal noise terms, ``x' = 0.5 x + e``,
    ``y' = 0.8 y + x - dose + 0.1 e`` and ``dose = sigmoid(confounding * x + e)``.
    Regressing a later ``y`` on the history and the doses gets the sign wrong.

    Parameters
    ----------
    confounding : float, default=1.5
        How strongly the dose follows ``x``.
    treatments : {"continuous", "binary"}, default="continuous"
        A binary dose is 1 with probability ``sigmoid(confounding * x)``.
    random_state : int, default=None
        Seeds the subjects.

    Examples
    --------
    >>> round(FeedbackSimulator().effect(horizon=4), 3)
    -2.952
    """

    roles = Roles(("subject",), "step", ("dose",), ("y",), ("x",), (), "after")

    def __init__(
        self,
        confounding: float = 1.5,
        *,
        treatments: str = "continuous",
        random_state: Any = None,
    ) -> None:
        super().__init__(random_state)
        self.confounding = confounding
        check_choice("treatments", treatments, ("continuous", "binary"))
        self.binary = treatments == "binary"

    def sample(self, n_subjects: int, *, n_steps: int = 30) -> Panel:
        """Draw new subjects under usual care.

        Parameters
        ----------
        n_subjects : int
            The number of subjects.
        n_steps : int, default=30
            The number of rows of each.

        Returns
        -------
        Panel
            With the columns ``subject``, ``step``, ``dose``, ``y`` and ``x``.
        """

        def noise() -> np.ndarray:
            return self._rng.standard_normal(n_subjects)

        x, y, rows = np.zeros(n_subjects), np.zeros(n_subjects), []
        for _ in range(_BURN_IN + n_steps):
            if self.binary:
                dose = 1.0 * (
                    self._rng.random(n_subjects) < expit(self.confounding * x)
                )
            else:
                dose = expit(self.confounding * x + noise())
            rows.append((x, y, dose))
            x, y = _advance(x, y, dose, noise)
        columns = zip(("x", "y", "dose"), np.stack(rows[_BURN_IN:], -1), strict=True)
        return self._to_panel(dict(columns), np.ones((n_subjects, n_steps), bool))

    def effect(self, horizon: int) -> float:
        """Return the change in the final ``y`` from one more unit at every step."""
        return -(1 - _OUTCOME_MEMORY**horizon) / (1 - _OUTCOME_MEMORY)

    def _follow(
        self, history: Panel, plans: np.ndarray, noise: Noise
    ) -> Iterator[Step]:
        x, y = self._origin(history, "x"), self._origin(history, "y")
        for dose in np.moveaxis(plans[..., 0], -1, 0):
            x, y = _advance(x, y, dose, noise)
            yield {"x": x, "y": y}


def _advance(
    x: np.ndarray, y: np.ndarray, dose: np.ndarray, noise: Noise
) -> tuple[np.ndarray, np.ndarray]:
    return (
        _COVARIATE_MEMORY * x + noise(),
        _OUTCOME_MEMORY * y + x - dose + _OUTCOME_NOISE * noise(),
    )
