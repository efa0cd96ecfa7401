"""Simulated treatments and outcomes on top of intensive care covariates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import expit
from sklearn.gaussian_process.kernels import Matern

from ctplan.datasets._simulator import Noise, Simulator, Step
from ctplan.datasets._vitals import VITALS, simulate_vitals
from ctplan.panel import Panel, Roles, check_panel

_MIN_HOURS, _MAX_HOURS, _REACH = 20, 100, 20
_N_WAVES = 100
_TRENDS = np.array(
    [[1, 0.9, 0, -0.5, -1], [1, 1, 0.5, 0.2, 0.2], [-0.3, -0.2, -0.2, -0.3, -0.2]]
)
_TREND_CHANCES = (0.35, 0.35, 0.3)

# By outcome.
_TREND_SCALES, _PATH_SCALES = np.array([2.0, 3.5]), np.array([0.4, 0.5])
_COVARIATE_SCALES = np.array([0.9, 1.0])
_NOISE = _PATH_SCALES * np.sqrt([0.005, 0.001])
_OUTCOME_INPUTS = (
    ("heart rate", "glucose", "sodium"),
    ("heart rate", "glucose", "anion gap"),
)

# By treatment.
_OUTCOMES_INVOLVED = np.array([[1, 0], [1, 1], [0, 1]])
_WINDOWS, _DURATIONS = np.array([3, 3, 20]), np.array([20, 20, 7])
_FULL_EFFECTS, _BIASES = np.array([-1, -1, -0.75]), np.array([0, 1, 0])
_ON_OUTCOMES, _ON_COVARIATES = np.array([2.5, 2, 1.5]), np.array([2.5, 0.25, 0.25])
_RESISTANCE = "systemic vascular resistance"
_TREATMENT_INPUTS = (
    ("blood urea nitrogen", "glucose", "sodium"),
    (_RESISTANCE, "bicarbonate", "anion gap"),
    ("chloride urine", "glucose", "sodium", _RESISTANCE, "magnesium", "anion gap"),
)


class ICUSimulator(Simulator):
    """The semi-synthetic benchmark of Melnychuk et al. (2022), over any covariates.

    Two outcomes follow a trend, a smooth path of their own and the covariates. Three
    binary treatments follow the recent outcomes and the covariates, and lower the
    outcomes for up to 20 hours. Treatments never alter the covariates.

    Unlike in the published version, each patient and outcome has an independent path,
    and the random functions are zero at the average patient, which keeps every
    treatment's rate away from 0 and 1.

    Parameters
    ----------
    covariates : Panel, default=None
        Its covariates and static features are used, with each row as one hour, up to
        100. Where MIMIC-Extract's names are absent, other columns take their part. By
        default, 25 vitals are simulated for stays of 20 to 100 hours.
    random_state : int, default=None
        Seeds the random functions and the patients.

    Examples
    --------
    >>> simulator = ICUSimulator(random_state=0)
    >>> history = simulator.sample(4).until(10)
    >>> simulator.outcomes(history, np.ones((4, 5, 3))).shape
    (4, 2)
    """

    roles = Roles(
        subject=("patient",),
        time="hour",
        treatments=("a1", "a2", "a3"),
        outcomes=("y1", "y2"),
        covariates=tuple(VITALS),
        static=(),
        treatment_timing="after",
    )
    binary = True

    def __init__(self, covariates: Panel | None = None, *, random_state: Any = None):
        super().__init__(random_state)
        self.covariates = covariates
        if covariates is not None:
            given = check_panel(covariates).roles
            if not given.covariates:
                raise ValueError("The Panel has no covariates. Name at least one.")
            self.roles = replace(
                self.roles, covariates=given.covariates, static=given.static
            )
            self._unused = self._rng.permutation(len(covariates))
        self._outcome_waves = [self._waves(n, 0.005, 40) for n in _OUTCOME_INPUTS]
        self._treatment_waves = [self._waves(n, 0.01, 30) for n in _TREATMENT_INPUTS]
        # Hidden, by patient and hour; hours are padded by _REACH on both sides.
        span = _MAX_HOURS + 2 * _REACH
        self._smooth, self._measured = np.empty((2, 0, span, 2))
        self._drives, self._strengths = np.empty((2, 0, span, 3))
        self._lengths = np.empty(0, dtype=int)
        self._shown = {
            name: np.empty((0, _MAX_HOURS)) for name in self.roles.covariates
        }

    def sample(self, n_subjects: int) -> Panel:
        """Draw new patients under usual care.

        Parameters
        ----------
        n_subjects : int
            The number of patients. Those of a covariate panel are each used once.

        Returns
        -------
        Panel
            With the outcomes ``y1`` and ``y2``, and the treatments ``a1`` to ``a3``.
        """
        rng, hours = self._rng, np.arange(_MAX_HOURS)
        columns, standardised, lengths = self._draw_covariates(n_subjects)
        trends = BSpline(np.arange(-4, 6) * _MAX_HOURS, _TRENDS.T, 4)(hours).T
        trend = trends[rng.choice(3, (n_subjects, 2), p=_TREND_CHANCES)]
        kernel = Matern(length_scale=25, nu=2.5)(hours[:, None])
        path = rng.multivariate_normal(
            0 * hours, kernel, (n_subjects, 2), method="eigh"
        )
        smooth = _TREND_SCALES * trend.mT + _PATH_SCALES * path.mT
        smooth += _COVARIATE_SCALES * _evaluate(self._outcome_waves, standardised)
        drives = (
            _ON_COVARIATES * _evaluate(self._treatment_waves, standardised) + _BIASES
        )

        padding = ((0, 0), (_REACH, _REACH), (0, 0))
        smooth, drives = np.pad(smooth, padding), np.pad(drives, padding)
        measured = smooth + _NOISE * rng.standard_normal(smooth.shape)
        measured[:, :_REACH] = np.nan
        strengths = np.zeros_like(drives)
        for now in hours + _REACH:
            chances = _chances(measured[:, now - _REACH : now + 1], drives[:, now])
            strengths[:, now] = chances * (rng.random(chances.shape) < chances)
            measured[:, now + 1] += _effect(strengths[:, now - _REACH + 1 : now + 1])

        self._smooth = np.concatenate([self._smooth, smooth])
        self._measured = np.concatenate([self._measured, measured])
        self._drives = np.concatenate([self._drives, drives])
        self._strengths = np.concatenate([self._strengths, strengths])
        self._lengths = np.concatenate([self._lengths, lengths])
        for name, earlier in self._shown.items():
            self._shown[name] = np.concatenate([earlier, columns[name]])
        for names, values in (
            (self.roles.outcomes, measured),
            (self.roles.treatments, (strengths > 0).astype(int)),
        ):
            inside = np.moveaxis(values[:, _REACH:-_REACH], -1, 0)
            columns.update(zip(names, inside, strict=True))
        return self._to_panel(columns, hours < lengths[:, None])

    def _follow(
        self, history: Panel, plans: np.ndarray, noise: Noise
    ) -> Iterator[Step]:
        ids = history.subjects.to_numpy(dtype=int)
        origins = history.table["hour"].to_numpy()[history.last_rows]
        if (beyond := origins + plans.shape[-2] >= self._lengths[ids]).any():
            raise ValueError(
                f"The plan after {history.locate(history.last_rows[beyond][0])} runs "
                "past the end of the stay, where there are no covariates. Shorten it."
            )
        recent = ids[:, None], origins[:, None] + np.arange(_REACH + 1)
        measured = self._measured[recent][:, None, None]
        strengths = self._strengths[recent][:, None, None, :-1]
        for step, given in enumerate(np.moveaxis(plans, -2, 0)):
            now = origins + step + _REACH
            chances = _chances(measured, self._drives[ids, now][:, None, None])
            strengths = _slide(strengths, chances * given)
            outcomes = self._smooth[ids, now + 1][:, None, None] + _effect(strengths)
            outcomes = outcomes + _NOISE * np.stack([noise(), noise()], axis=-1)
            measured = _slide(measured, outcomes)
            yield dict(
                zip(self.roles.outcomes, np.moveaxis(outcomes, -1, 0), strict=True)
            ) | {
                name: values[ids, now + 1 - _REACH, None, None]
                for name, values in self._shown.items()
            }

    def _waves(self, inputs: tuple[str, ...], bandwidth: float, scale: float) -> Any:
        """Draw a random Fourier approximation to a Gaussian process."""
        names, rng = self.roles.covariates, self._rng
        columns = [
            names.index(name)
            if name in names
            else list(VITALS).index(name) % len(names)
            for name in inputs
        ]
        frequencies = rng.normal(0, np.sqrt(2 * bandwidth), (len(inputs), _N_WAVES))
        weights = rng.normal(0, scale / 10, _N_WAVES) * np.sqrt(2 / _N_WAVES)
        return columns, frequencies, rng.uniform(0, 2 * np.pi, _N_WAVES), weights

    def _draw_covariates(
        self, n_subjects: int
    ) -> tuple[dict[Any, np.ndarray], np.ndarray, np.ndarray]:
        """Return the visible columns, the standardised readings and the lengths."""
        if self.covariates is None:
            vitals = simulate_vitals(n_subjects, _MAX_HOURS, self._rng)
            columns: dict[Any, np.ndarray] = {
                name: mean + std * vitals[..., index]
                for index, (name, (mean, std)) in enumerate(VITALS.items())
            }
            lengths = self._rng.integers(_MIN_HOURS, _MAX_HOURS + 1, n_subjects)
            return columns, vitals, lengths
        if n_subjects > len(self._unused):
            raise ValueError(
                f"The covariate panel has {len(self._unused)} unused subjects, fewer "
                f"than {n_subjects}. Sample fewer."
            )
        chosen, self._unused = np.split(self._unused, [n_subjects])
        panel, names = self.covariates, list(self.roles.covariates)
        lengths = panel.n_rows[chosen].clip(max=_MAX_HOURS)
        hours = np.minimum(np.arange(_MAX_HOURS), lengths[:, None] - 1)
        rows, readings = panel.first_rows[chosen, None] + hours, panel.table[names]
        scaled = (readings - readings.mean()) / readings.std().replace(0, 1)
        carried = scaled.groupby(panel.row_subjects).ffill().fillna(0).to_numpy()
        visible = [*names, *self.roles.static]
        columns = {name: panel.table[name].to_numpy()[rows] for name in visible}
        return columns, carried[rows], lengths


def _evaluate(functions: list[Any], covariates: np.ndarray) -> np.ndarray:
    values = [
        (np.cos(covariates[..., columns] @ frequencies + phases) - np.cos(phases))
        @ weights
        for columns, frequencies, phases, weights in functions
    ]
    return np.stack(values, axis=-1)


def _chances(recent: np.ndarray, drives: np.ndarray) -> np.ndarray:
    """Each treatment's probability, from the outcomes of the last hours and now."""
    watched = recent @ (_OUTCOMES_INVOLVED.T / _OUTCOMES_INVOLVED.sum(axis=1))
    in_window = np.arange(_REACH, -1, -1)[:, None] <= _WINDOWS
    means = np.nanmean(np.where(in_window, watched, np.nan), axis=-2)
    return expit(drives + _ON_OUTCOMES * means)


def _effect(strengths: np.ndarray) -> np.ndarray:
    """Add up the last hours' effects; of one hour's, only the strongest counts."""
    ago = np.arange(_REACH, 0, -1)[:, None]
    effects = strengths * _FULL_EFFECTS * (ago <= _DURATIONS) / np.sqrt(ago)
    return (effects[..., None] * _OUTCOMES_INVOLVED).min(axis=-2).sum(axis=-2)


def _slide(window: np.ndarray, latest: np.ndarray) -> np.ndarray:
    earlier = window[..., 1:, :]
    earlier = np.broadcast_to(earlier, (*latest.shape[:-1], *earlier.shape[-2:]))
    return np.concatenate([earlier, latest[..., None, :]], axis=-2)
