"""Cohorts of tumour patients under confounded treatment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit

from ctplan.datasets import _tumor_model as model
from ctplan.datasets._simulator import Noise, Simulator, Step, check_choice
from ctplan.panel import Panel, Roles

_WINDOW = 15
_SHIFTED_SHARE = 0.3


class TumorSimulator(Simulator):
    """Tumour growth under chemotherapy and radiotherapy.

    Larger tumours get more treatment. Each patient's growth rate and sensitivities
    are hidden, and a record ends at death or recovery.

    Parameters
    ----------
    gamma : float, default=4
        How strongly treatment follows the tumour's recent size; 0 is at random.
    treatments : {"continuous", "binary"}, default="continuous"
        Doses from 0 to 1 on days 0 to 58, or flags on days 0 to 59.
    random_state : int, default=None
        Seeds the patients.

    Examples
    --------
    >>> simulator = TumorSimulator(random_state=0)
    >>> history = simulator.sample(3).until(20)
    >>> untreated = simulator.outcomes(history, np.zeros((3, 6, 2)))
    >>> treated = simulator.outcomes(history, np.ones((3, 6, 2)))
    >>> bool(treated.sum() < untreated.sum())
    True
    """

    roles = Roles(
        subject=("patient",),
        time="day",
        treatments=("chemo", "radio"),
        outcomes=("volume",),
        covariates=(),
        static=("patient_type",),
        treatment_timing="after",
    )

    def __init__(
        self,
        gamma: float = 4,
        *,
        treatments: str = "continuous",
        random_state: Any = None,
    ) -> None:
        super().__init__(random_state)
        self.gamma = gamma
        check_choice("treatments", treatments, ("continuous", "binary"))
        self.binary = treatments == "binary"
        self._hidden = np.empty((3, 0))

    def sample(self, n_subjects: int, *, policy: str = "usual") -> Panel:
        """Draw new patients.

        Parameters
        ----------
        n_subjects : int
            The number of patients.
        policy : {"usual", "shifted", "test", "unconfounded"}, default="usual"
            Under the shifted policy, on 30% of days both doses are Beta(0.5, 2)
            whatever the tumour's size; flags are then 1 with that law's mean, 0.2.
            "test" is the forecasting benchmark's: it treats from day 0 and also sees
            that day's size. "unconfounded" is the same but follows another patient's
            tumour, as the code behind the published tables does.

        Returns
        -------
        Panel
            With the columns ``patient``, ``day``, ``chemo``, ``radio``, ``volume``
            (cm³) and ``patient_type``.
        """
        check_choice("policy", policy, ("usual", "shifted", "test", "unconfounded"))
        rng, n_days = self._rng, 60 if self.binary else 59
        types, first_volume, patients = model.draw_patients(n_subjects, rng)
        volume, diameter = np.zeros((2, n_days, n_subjects))
        doses = np.zeros((n_days, 2, n_subjects))
        volume[0], drug = first_volume, np.zeros(n_subjects)
        sees_today = policy in ("test", "unconfounded")
        for day in range(n_days):
            if day:
                before, (chemo, radio) = volume[day - 1], doses[day - 1]
                drug = drug / 2 + model.drug_input(chemo)
                noise = rng.standard_normal(n_subjects)
                grown = model.grow(before, drug, radio, patients, noise)
                recovers = rng.random(n_subjects) < np.exp(-model.CELLS_PER_CM3 * grown)
                volume[day] = np.where(recovers, 0, grown)
            diameter[day] = model.sphere_diameter(volume[day])
            if len(recent := diameter[max(day - _WINDOW, 0) : day + sees_today]):
                sizes = np.roll(recent.mean(axis=0), int(policy == "unconfounded"))
                doses[day] = self._assign(sizes, policy)

        ended = (volume <= 0) | (volume >= model.MAX_VOLUME)
        self._hidden = np.concatenate([self._hidden, patients], axis=1)
        chemo, radio = doses.astype(int if self.binary else float).transpose(1, 2, 0)
        columns = {"volume": volume.T, "chemo": chemo, "radio": radio}
        columns["patient_type"] = types[:, None]
        return self._to_panel(columns, kept=(ended.cumsum(axis=0) <= ended).T)

    def _assign(self, diameter: np.ndarray, policy: str) -> np.ndarray:
        rng, shape = self._rng, (2, len(diameter))
        mean = expit(self.gamma * (diameter / model.MAX_DIAMETER - 0.5))
        mean = mean.clip(1e-9, 1 - 1e-9)
        alpha, beta = 2 * mean, 2 - 2 * mean
        if policy == "shifted":
            shifted = rng.random(len(diameter)) < _SHIFTED_SHARE
            alpha, beta = np.where(shifted, 0.5, alpha), np.where(shifted, 2, beta)
        if self.binary:
            return rng.random(shape) < alpha / (alpha + beta)
        return rng.beta(alpha, beta, shape)

    def _follow(
        self, history: Panel, plans: np.ndarray, noise: Noise
    ) -> Iterator[Step]:
        ids = history.subjects.to_numpy(dtype=int)
        patients = model.Sensitivities(*self._hidden[:, ids, None, None])
        volume = self._origin(history, "volume")
        drug = _drug_left(history)[:, None, None]
        for chemo, radio in np.moveaxis(plans, (-2, -1), (0, 1)):
            drug = drug / 2 + model.drug_input(chemo)
            volume = model.grow(volume, drug, radio, patients, noise())
            yield {"volume": volume}


def _drug_left(history: Panel) -> np.ndarray:
    """The concentration on the day before each origin."""
    days, owners = history.table["day"].to_numpy(), history.row_subjects
    ago = days[history.last_rows][owners] - 1 - days
    given = ago >= 0
    chemo = history.table["chemo"][given].to_numpy(dtype=float)
    left = model.drug_input(chemo) * 0.5 ** ago[given]
    return np.bincount(owners[given], left, minlength=len(history))
