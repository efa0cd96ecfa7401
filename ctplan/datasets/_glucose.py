"""Blood glucose under insulin, meals and stress. A test bed, not physiology."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from ctplan.datasets._simulator import Noise, Simulator, Step
from ctplan.panel import Panel, Roles

_MAX_INSULIN, _MAX_MEAL = 10.0, 100.0
# Shares of the whole effect, from the oldest hour to the one just past.
_INSULIN_ACTION = np.array([0.15, 0.3, 0.4, 0.15])
_MEAL_ACTION = np.array([0, 0, 0.4, 0.6])
_RECOVERY, _PER_GRAM, _PER_STRESS, _NOISE = 0.15, 1.0, 5.0, 5.0
_STRESS_MEMORY = 0.7
_MISSING_SHARE = 0.15
_BURN_IN = 12


class GlucoseSimulator(Simulator):
    """Hourly glucose, with additive noise and a delayed effect of insulin.

    Insulin, in units, is often zero. It follows the last reading, the meal, in grams
    of carbohydrate, and an observed stress level that also raises glucose. Each
    patient's resting level and sensitivity are hidden, and 15% of readings are missing.

    Parameters
    ----------
    random_state : int, default=None
        Seeds the patients.

    Examples
    --------
    >>> GlucoseSimulator(random_state=0).sample(2)
    Panel of 2 subjects and 96 rows
      treatments: insulin, meal
      outcomes: glucose
      covariates: stress
    """

    roles = Roles(
        subject=("patient",),
        time="hour",
        treatments=("insulin", "meal"),
        outcomes=("glucose",),
        covariates=("stress",),
        static=(),
        treatment_timing="after",
    )
    binary = False
    max_doses = (_MAX_INSULIN, _MAX_MEAL)
    _full_therapy = (_MAX_INSULIN, 0.0)
    n_hours = 48

    def __init__(self, *, random_state: Any = None) -> None:
        super().__init__(random_state)
        self._traits = np.empty((2, 0))
        self._glucose = np.empty((0, self.n_hours))
        self._given = np.empty((0, len(_INSULIN_ACTION) + self.n_hours, 2))

    def sample(self, n_subjects: int) -> Panel:
        """Draw new patients under usual care, for 48 hours.

        Parameters
        ----------
        n_subjects : int
            The number of patients.

        Returns
        -------
        Panel
            With ``patient``, ``hour``, ``insulin``, ``meal``, ``glucose`` (mg/dl) and
            ``stress``.
        """
        rng, reach = self._rng, len(_INSULIN_ACTION)

        def noise() -> np.ndarray:
            return rng.standard_normal(n_subjects)

        traits = np.array([160 + 15 * noise(), 12 * np.exp(0.2 * noise())])
        given = np.zeros((n_subjects, _BURN_IN + self.n_hours, 2))
        glucose, stress, last, rows = traits[0], noise(), traits[0], []
        for hour in range(reach, _BURN_IN + self.n_hours):
            reading = self._record("glucose", glucose, rng)
            last = np.where(np.isnan(reading), last, reading)
            meal = rng.uniform(10, _MAX_MEAL, n_subjects) * (
                rng.random(n_subjects) < 0.17
            )
            need = (last - 150) / 35 + meal / 25 + 0.7 * stress
            dose = rng.gamma(3, (1.3 + need.clip(0) / 2) / 3).clip(max=_MAX_INSULIN)
            dose *= rng.random(n_subjects) < expit(need - 0.7)
            given[:, hour] = np.column_stack([dose, meal])
            rows.append((glucose, reading, stress))
            recent = given[:, hour - reach + 1 : hour + 1]
            glucose, stress = _advance(glucose, stress, recent, traits, noise)

        true, readings, stresses = np.stack(rows[-self.n_hours :], axis=-1)
        self._traits = np.concatenate([self._traits, traits], axis=1)
        self._glucose = np.concatenate([self._glucose, true])
        self._given = np.concatenate([self._given, given[:, _BURN_IN - reach :]])
        insulin, meals = np.moveaxis(given[:, _BURN_IN:], -1, 0)
        columns = {
            "glucose": readings,
            "stress": stresses,
            "insulin": insulin,
            "meal": meals,
        }
        return self._to_panel(columns, np.ones(true.shape, dtype=bool))

    def _follow(
        self, history: Panel, plans: np.ndarray, noise: Noise
    ) -> Iterator[Step]:
        ids, reach = history.subjects.to_numpy(dtype=int), len(_INSULIN_ACTION)
        origins = history.table["hour"].to_numpy()[history.last_rows]
        glucose = self._glucose[ids, origins, None, None]
        stress, traits = (
            self._origin(history, "stress"),
            self._traits[:, ids, None, None],
        )
        earlier = self._given[ids[:, None], origins[:, None] + np.arange(1, reach)]
        earlier = np.broadcast_to(
            earlier[:, None, None], (*plans.shape[:3], reach - 1, 2)
        )
        given = np.concatenate([earlier, plans], axis=-2)
        for step in range(plans.shape[-2]):
            recent = given[..., step : step + reach, :]
            glucose, stress = _advance(glucose, stress, recent, traits, noise)
            yield {"glucose": glucose, "stress": stress}

    def _record(
        self, name: Any, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        missed = rng.random(values.shape) < _MISSING_SHARE * (name == "glucose")
        return np.where(missed, np.nan, values)


def _advance(
    glucose: np.ndarray,
    stress: np.ndarray,
    recent: np.ndarray,
    traits: np.ndarray,
    noise: Noise,
) -> tuple[np.ndarray, np.ndarray]:
    resting, sensitivity = traits
    change = _RECOVERY * (resting - glucose) + _PER_STRESS * stress + _NOISE * noise()
    change = change + _PER_GRAM * (recent[..., 1] @ _MEAL_ACTION)
    change = change - sensitivity * (recent[..., 0] @ _INSULIN_ACTION)
    fresh = np.sqrt(1 - _STRESS_MEMORY**2) * noise()
    return glucose + change, _STRESS_MEMORY * stress + fresh
