"""What all simulators share: ground truth for any plan, and the oracle."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ctplan.panel import Panel, Roles, TimeGrid, read_treatments
from ctplan.planning import read_target

Noise = Callable[[], np.ndarray]
Step = Mapping[Hashable, np.ndarray]
"""True measurements by column, of shape (subjects, candidates, draws)."""

_BISECTIONS = 30
_MAX_ENUMERATED_CELLS = 16


class Simulator(ABC):
    """Base class of the simulators.

    A simulator numbers its subjects on from one call of ``sample`` to the next, and
    keeps their hidden parameters by id.
    """

    roles: Roles
    binary: bool
    max_doses: float | tuple[float, ...] = 1.0
    _full_therapy: float | tuple[float, ...] = 1.0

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
            An axis of draws follows if there are any, then one of outcomes if several.
        """
        return self._run(history, treatments, n_draws, random_state, whole=False)

    def trajectories(
        self,
        history: Panel | pd.DataFrame,
        treatments: pd.DataFrame | ArrayLike,
        *,
        n_draws: int | None = None,
        random_state: Any = None,
    ) -> np.ndarray:
        """Do as :meth:`outcomes` for every step, on a further axis at the end."""
        return self._run(history, treatments, n_draws, random_state, whole=True)

    def extend(
        self, history: Panel, treatments: ArrayLike, *, random_state: int = 0
    ) -> Panel:
        """Continue each record under a plan, as it would be written down.

        Parameters
        ----------
        history : Panel
            Subjects from this simulator, each up to its origin.
        treatments : array-like of shape (n_subjects, horizon, n_treatments)
            The plans.
        random_state : int, default=0
            With one seed, a longer plan continues the record of a shorter one, and
            both meet the noise of :meth:`outcomes` with ``n_draws=1``.

        Returns
        -------
        Panel
        """
        history, roles = self._as_panel(history), self.roles
        plans = self._read_plans(history, treatments)
        noise, missing = (
            _noise(history, 1, random_state),
            np.random.default_rng([random_state, 1]),
        )
        rows, parts = history.table.take(history.last_rows), []
        for step, measured in enumerate(
            self._follow(history, plans[:, None, None], noise)
        ):
            rows[list(roles.treatments)] = plans[:, step]
            parts.append(rows)
            rows = rows.copy()
            rows[roles.time] += 1
            for name, values in measured.items():
                rows[name] = self._record(name, values[:, 0, 0], missing)
        table = pd.concat([history.table.drop(index=history.last_rows), *parts, rows])
        return Panel(table, **asdict(roles))

    def oracle(
        self, history: Panel | pd.DataFrame, target: Any, horizon: int
    ) -> np.ndarray:
        """Plan with full knowledge of each subject, though not of the coming noise.

        Doses are constant, and found by bisection; a meal is not one of them, and is
        left at zero. Binary plans are enumerated.

        Parameters
        ----------
        history : Panel or pandas.DataFrame
            Subjects from this simulator, each up to its origin.
        target : float, array-like, pandas.Series or dict
            The outcome to reach at the last step.
        horizon : int
            The number of steps to plan.

        Returns
        -------
        ndarray of shape (n_subjects, horizon, n_treatments)
        """
        history = self._as_panel(history)
        goal = read_target(history, target, horizon).last_points()
        shape = (len(history), horizon, len(self.roles.treatments))
        if self.binary:
            return self._best_flags(history, goal, shape)
        low, high = np.zeros(len(history)), np.ones(len(history))
        for _ in range(_BISECTIONS):
            share = (low + high) / 2
            plans = np.broadcast_to(share[:, None, None] * self._full_therapy, shape)
            too_little = self.outcomes(history, plans) > goal[:, 0]
            low, high = np.where(too_little, [share, high], [low, share])
        return plans.copy()

    @abstractmethod
    def _follow(
        self, history: Panel, plans: np.ndarray, noise: Noise
    ) -> Iterator[Step]:
        """Run plans of shape (subjects, candidates, 1, horizon, treatments).

        Each call of `noise` gives fresh standard draws, of shape (subjects, 1, draws).
        """

    def _record(
        self, name: Any, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return true values as they are written down."""
        return values

    def _read_plans(self, history: Panel, treatments: Any) -> np.ndarray:
        plans = read_treatments(history, TimeGrid(1.0, "number"), treatments).astype(
            float
        )
        if not ((plans >= 0) & (plans <= self.max_doses)).all():
            raise ValueError(f"Treatments must lie between 0 and {self.max_doses}.")
        return plans

    def _run(
        self, history: Any, treatments: Any, n_draws: int | None, seed: Any, whole: bool
    ) -> np.ndarray:
        history = self._as_panel(history)
        plans = self._read_plans(history, treatments)
        spread = plans[:, :, None] if plans.ndim == 4 else plans[:, None, None]
        steps = self._follow(history, spread, _noise(history, n_draws, seed))
        kept = deque(steps, maxlen=None if whole else 1)
        values = np.array(
            [[step[name] for name in self.roles.outcomes] for step in kept]
        )
        wanted = (True, plans.ndim == 4, n_draws, len(self.roles.outcomes) > 1, whole)
        unwanted = tuple(axis for axis, is_wanted in enumerate(wanted) if not is_wanted)
        return values.transpose(2, 3, 4, 1, 0).squeeze(unwanted)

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
        best = []
        for index, wanted in enumerate(goal):
            reached = self.outcomes(history[index], flags[None]).reshape(len(flags), -1)
            best.append(np.nansum(np.square(reached - wanted), axis=1).argmin())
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

    def _to_panel(self, columns: Mapping[Any, np.ndarray], kept: np.ndarray) -> Panel:
        """Number new subjects, whose columns have shape (subjects, steps)."""
        subjects, times = np.nonzero(kept)
        table = pd.DataFrame(
            {self.roles.subject[0]: subjects + self._n_sampled, self.roles.time: times}
        )
        for name, values in columns.items():
            table[name] = np.broadcast_to(values, kept.shape)[kept]
        self._n_sampled += len(kept)
        return Panel(table, **asdict(self.roles))


def _noise(history: Panel, n_draws: int | None, random_state: Any) -> Noise:
    rng, shape = np.random.default_rng(random_state), (len(history), 1, n_draws or 1)
    return lambda: rng.standard_normal(shape) if n_draws else np.zeros(shape)


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, got {value!r}.")
    return value
