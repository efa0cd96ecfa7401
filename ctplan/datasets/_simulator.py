"""What all simulators share: ground truth for any plan, and the oracle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ctplan.panel import Panel, Roles, TimeGrid, read_treatments
from ctplan.planning import read_target

Noise = Callable[[], np.ndarray]

_BISECTIONS = 30
_MAX_ENUMERATED_CELLS = 16


class Simulator(ABC):
    """Base class of the simulators.

    A simulator numbers its subjects on from one call of ``sample`` to the next, and
    keeps their hidden parameters by id. Treatments run from 0 to 1.
    """

    roles: ClassVar[Roles]
    binary: bool

    def __init__(self, random_state: Any) -> None:
        self._rng = np.random.default_rng(random_state)
        self._n_sampled = 0

    def outcomes(
        self,
        history: Panel | pd.DataFrame,
        treatments: pd.DataFrame | ArrayLike,
        *,
        n_draws: int | None = None,
        random_state: Any = None,
    ) -> np.ndarray:
        """Return the true outcome at the end of each plan.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Subjects from this simulator, each up to its origin.
        treatments : pandas.DataFrame or array-like
            A long table, or an array of shape (n_subjects, horizon, n_treatments) or
            (n_subjects, n_candidates, horizon, n_treatments).
        n_draws : int, default=None
            The number of noisy futures. By default there is one, without noise.
        random_state : int, default=None
            Plans scored with the same seed meet the same noise.

        Returns
        -------
        ndarray of shape (n_subjects,) or (n_subjects, n_candidates)
            With `n_draws`, the draws are an extra last axis.
        """
        history = self._as_panel(history)
        plans = read_treatments(history, TimeGrid(1.0, "number"), treatments)
        plans = plans.astype(float)
        if not ((plans >= 0) & (plans <= 1)).all():
            raise ValueError("A simulator's treatments must lie between 0 and 1.")
        has_candidates = plans.ndim == 4
        plans = plans[:, :, None] if has_candidates else plans[:, None, None]
        shape = (len(history), 1, n_draws or 1)
        rng = np.random.default_rng(random_state)
        final = self._follow(
            history,
            plans,
            lambda: rng.standard_normal(shape) if n_draws else np.zeros(shape),
        )
        final = final if n_draws else final[..., 0]
        return final if has_candidates else final[:, 0]

    def oracle(
        self, history: Panel | pd.DataFrame, target: Any, horizon: int
    ) -> np.ndarray:
        """Plan with full knowledge of each subject, though not of the coming noise.

        Doses are constant, and found by bisection. Binary plans are enumerated.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Subjects from this simulator, each up to its origin.
        target : float, array-like or pandas.Series
            The outcome to reach.
        horizon : int
            The number of steps to plan.

        Returns
        -------
        ndarray of shape (n_subjects, horizon, n_treatments)
        """
        history = self._as_panel(history)
        goal = read_target(history, target)[:, 0]
        shape = (len(history), horizon, len(self.roles.treatments))
        if self.binary:
            return self._best_flags(history, goal, shape)
        low, high = np.zeros(len(history)), np.ones(len(history))
        for _ in range(_BISECTIONS):
            dose = (low + high) / 2
            plans = np.broadcast_to(dose[:, None, None], shape)
            too_little = self.outcomes(history, plans) > goal
            low, high = (
                np.where(too_little, dose, low),
                np.where(too_little, high, dose),
            )
        return plans.copy()

    @abstractmethod
    def _follow(self, history: Panel, plans: np.ndarray, noise: Noise) -> np.ndarray:
        """Run plans of shape (subjects, candidates, 1, horizon, treatments).

        Each call of `noise` gives fresh standard draws, of shape (subjects, 1, draws).
        """

    def _best_flags(
        self, history: Panel, goal: np.ndarray, shape: tuple[int, int, int]
    ) -> np.ndarray:
        n_cells = shape[1] * shape[2]
        if n_cells > _MAX_ENUMERATED_CELLS:
            raise ValueError(
                f"The oracle tries every binary plan, so it stops at a horizon of "
                f"{_MAX_ENUMERATED_CELLS // shape[2]}. Got {shape[1]}."
            )
        flags = np.indices((2,) * n_cells, float).T.reshape(-1, *shape[1:])
        best = [
            np.abs(self.outcomes(history[index], flags[None]) - goal[index]).argmin()
            for index in range(len(history))
        ]
        return flags[best]

    def _as_panel(self, history: Panel | pd.DataFrame) -> Panel:
        if isinstance(history, pd.DataFrame):
            history = Panel(history, **asdict(self.roles))
        known = history.subjects.isin(pd.RangeIndex(self._n_sampled))
        if not known.all():
            raise ValueError(
                f"Subject {history.subjects[~known].tolist()[0]!r} did not come from "
                "this simulator. Use the simulator that sampled the panel."
            )
        return history

    def _origin(self, history: Panel, name: str) -> np.ndarray:
        values = history.table[name].to_numpy()[history.last_rows]
        if np.isnan(values).any():
            row = history.last_rows[np.isnan(values)][0]
            raise ValueError(
                f"The truth starts from {name!r}, which is missing for "
                f"{history.locate(row)}. Pass the history as it was sampled."
            )
        return values[:, None, None]

    def _to_panel(self, columns: Mapping[str, np.ndarray], kept: np.ndarray) -> Panel:
        """Number new subjects, whose columns have shape (subjects, steps)."""
        subjects, times = np.nonzero(kept)
        table = pd.DataFrame(
            {self.roles.subject[0]: subjects + self._n_sampled, self.roles.time: times}
        )
        for name, values in columns.items():
            table[name] = np.broadcast_to(values, kept.shape)[kept]
        self._n_sampled += len(kept)
        return Panel(table, **asdict(self.roles))


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, got {value!r}.")
    return value
