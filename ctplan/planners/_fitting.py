"""What every planner learns from a panel, and how that is saved."""

import copy
from abc import abstractmethod
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils._param_validation import Interval

from ctplan.metrics import factual_windows
from ctplan.nn.care import UsualCare
from ctplan.nn.layout import Layout
from ctplan.panel import (
    Dose,
    Options,
    Panel,
    PanelTransformer,
    Roles,
    Scale,
    Sequences,
    TimeGrid,
    check_panel,
)
from ctplan.persistence import Saveable, weights_of, with_weights
from ctplan.planners._holdout import hold_out
from ctplan.planners._layout import measure_layout
from ctplan.planners._parameters import planner_class
from ctplan.planners._support import Support
from ctplan.planning import Calibration, check_outcome_names, cohort_care
from ctplan.training import COUNT, Constraints

# What a file holds, which is nothing of any one subject.
_OF_TRANSFORMER = ("roles_", "grid_", "treatments_", "scales_", "categories_")
_OF_PLANNER = ("layout_", "cohort_care_", "max_std_", "calibration_")


@planner_class
class PanelEstimator(Saveable, BaseEstimator):
    """Fits the scales, a method's model, usual care and the calibration."""

    _parameter_constraints: ClassVar[Constraints] = {
        "max_horizon": [COUNT],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "transformer": [PanelTransformer, None],
        "n_jobs": [Integral, None],
        "verbose": ["verbose", None],
        "random_state": ["random_state", np.random.Generator],
    }
    max_horizon: int = 12
    validation_fraction: float = 0.1
    transformer: PanelTransformer | None = None
    n_jobs: int | None = None
    verbose: bool | None = None
    random_state: Any = None

    _search_space: ClassVar[Constraints]
    _log_deviations: ClassVar[tuple[float, ...]] = (0.5, 0.75, 1.0, 1.5)
    """The caps to choose from in `Units.fit_max_std`."""
    _saved_types: ClassVar[tuple[type, ...]] = (
        *(Dose, Options, PanelTransformer, Roles, Scale, TimeGrid),
        *(Calibration, Layout),
    )

    @classmethod
    def search_space(cls) -> dict[str, list[Any]]:
        """Return the values worth trying, for ``RandomizedSearchCV``.

        Returns
        -------
        dict
            A list of values for each parameter's name.
        """
        return copy.deepcopy(cls._search_space)

    def fit(self, X: Panel, y: None = None) -> Self:
        """Learn how treatments move the outcomes.

        Parameters
        ----------
        X : Panel
            The records of at least two subjects.
        y : None
            Ignored; the outcomes are in the panel.

        Returns
        -------
        self
        """
        self._validate_params()
        panel = check_panel(X)
        check_outcome_names(panel)
        with self._all_or_nothing():
            self._fit_panel(panel)
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including the transformer's as ``transformer__<name>``.

        Parameters
        ----------
        **params
            The new values, by name.

        Returns
        -------
        self
        """
        if any(name.startswith("transformer__") for name in params):
            given = params.get("transformer", self.transformer)
            params["transformer"] = given or PanelTransformer()
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _n_outcomes(self) -> int:
        return len(self.transformer_.roles_.outcomes)

    @property
    def _continues(self) -> bool:
        """Whether a fit goes on from the one before."""
        return False

    def _fit_panel(self, panel: Panel) -> None:
        if not self._continues:
            self.transformer_ = clone(self.transformer or PanelTransformer()).fit(panel)
        panel = self.transformer_.as_panel(panel)
        sequences = self.transformer_.transform(panel)
        self.cohort_care_ = cohort_care(sequences, self.transformer_.units_.n_options)

        rng = np.random.default_rng(self.random_state)
        training, held_out = hold_out(panel, sequences, self.validation_fraction, rng)
        self.layout_: Layout = (
            replace(self.layout_, max_horizon=int(self.max_horizon))
            if self._continues
            else measure_layout(self.transformer_, training, self.max_horizon)
        )
        self._fit(training, held_out, rng)
        self.support_ = Support.fit(self.layout_, training, held_out, rng)
        self._calibrate(held_out)

    def _calibrate(self, held_out: Sequences) -> None:
        windows = factual_windows(held_out, self._n_outcomes, self.max_horizon)
        truth = windows.outcomes(held_out.values[:, : self._n_outcomes])
        mean, std = truth, truth
        if len(truth):
            mean, std = self._forecast(windows.histories, windows.treatments)
        units = self.transformer_.units_
        self.max_std_ = units.fit_max_std(truth, mean, std, self._log_deviations)
        self.calibration_ = Calibration.fit((truth - mean) / std, len(held_out))

    def _export(self) -> dict[str, Any]:
        return {
            "transformer": {n: getattr(self.transformer_, n) for n in _OF_TRANSFORMER},
            "fitted": {name: getattr(self, name) for name in _OF_PLANNER},
            "care": weights_of(self.support_.care),
            "surprises": self.support_.surprises,
            "extremes": self.support_.extremes,
            "model": self._export_model(),
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        self.transformer_ = clone(self.transformer or PanelTransformer())
        vars(self.transformer_).update(saved["transformer"])
        self.__dict__.update(saved["fitted"])
        care = with_weights(UsualCare(self.layout_), saved["care"])
        self.support_ = Support(care, saved["surprises"], saved["extremes"])
        self._restore_model(saved["model"])

    @abstractmethod
    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None: ...

    def _export_model(self) -> dict[str, Any]:
        """Return what `_fit` learned, as plain values and arrays."""
        return {}

    def _restore_model(self, saved: dict[str, Any]) -> None:
        """Take back what `_export_model` gave."""

    @abstractmethod
    def _forecast(
        self, histories: Sequences, treatments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return means and deviations of shape (subjects, horizon, outcomes)."""
