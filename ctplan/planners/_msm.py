"""The marginal structural model."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LinearRegression, Ridge

from ctplan.nn.layout import Batch, Layout
from ctplan.nn.msm import LinearForecaster
from ctplan.panel import Sequences, robust_deviation
from ctplan.persistence import weights_of, with_weights
from ctplan.planners._chunks import MAX_HISTORY
from ctplan.planners._model import ModelPlanner
from ctplan.planners._parameters import planner_class
from ctplan.planners._weights import clipped_weights, imbalance, log_propensity
from ctplan.training import NON_NEGATIVE, Constraints

_MIN_WINDOWS = 10
_CHUNK = 512
_WILD = 8.0


@planner_class
class MSMPlanner(ModelPlanner):
    """Marginal structural model (Robins et al., 2000).

    One linear regression for each horizon, under stabilised inverse-probability
    weights. Weights cannot undo strong feedback, so the planner refuses a horizon at
    which they leave the confounders unbalanced. See :doc:`/methods/baselines`.

    Parameters
    ----------
    weighting : bool, default=True
        Whether to weight the regressions.
    max_imbalance : float or None, default=0.1
        The largest weighted correlation between a treatment and a measurement before
        it, beyond sampling noise, at which a horizon is still used. None lifts it.
    cumulative : bool, default=False
        Regress on each treatment's total, as published, rather than on each step's.
        The model then cannot tell one timing from another.
    %(common)s

    Attributes
    ----------
    transformer_ : PanelTransformer
        The fitted transformer.
    model_ : torch.nn.Module
        The regressions' coefficients.
    imbalance_ : pandas.Series
        The correlation left at each horizon; NaN where there were too few windows.

    Examples
    --------
    >>> from ctplan.datasets import FeedbackSimulator
    >>> panel = FeedbackSimulator(confounding=0, random_state=0).sample(100)
    >>> planner = MSMPlanner(max_horizon=3, random_state=0).fit(panel)
    >>> bool(planner.imbalance_.max() < 0.1)
    True
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **ModelPlanner._parameter_constraints,
        "weighting": ["boolean"],
        "max_imbalance": [NON_NEGATIVE, None],
        "cumulative": ["boolean"],
    }
    _search_space: ClassVar[Constraints] = {
        "cumulative": [False, True],
        "transformer__scales": ["auto", "linear"],
    }
    weighting: bool = True
    max_imbalance: float | None = 0.1
    cumulative: bool = False

    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None:
        layout = self.layout_
        self.model_ = LinearForecaster(layout)
        training = training.segments(MAX_HISTORY)
        features, rows = self._describe_steps(training), training.rows
        # Row i of these arrays holds the treatment that follows step i.
        codes = np.roll(training.treatments[rows], -1, axis=0)
        codes[np.cumsum(training.lengths) - 1] = np.nan
        known = ~np.isnan(codes).any(axis=1)
        actions = self.model_.actions(torch.from_numpy(np.nan_to_num(codes))).numpy()
        actions = actions[:, : self.model_.n_inputs]
        totals = features[:, -self.model_.n_inputs :]
        log_ratios = self._log_ratios(totals, features, codes, layout)
        # Stabilised weights keep the dependence on earlier treatment, by design.
        surprises = actions - LinearRegression().fit(
            totals[known], actions[known]
        ).predict(totals)
        confounders = features[:, : 2 * layout.n_variables]
        outcomes = training.values[rows, : layout.n_outcomes]

        self.imbalance_ = _by_horizon(np.full(self.max_horizon, np.nan))
        origins = np.arange(len(rows))
        for horizon in self.imbalance_.index:
            origins = origins[known[origins + horizon - 1]]
            window, ends = (
                origins[:, None] + np.arange(horizon),
                outcomes[origins + horizon],
            )
            if np.isfinite(ends).sum(axis=0).min() < _MIN_WINDOWS:
                continue
            weights = clipped_weights(log_ratios[window].sum(axis=1))
            self.imbalance_[horizon] = max(
                imbalance(surprises[step], confounders[step], weights, horizon)
                for step in window.T
            )
            self._regress(features[origins], actions[window], ends, weights)

    def _describe_steps(self, sequences: Sequences) -> np.ndarray:
        parts = []
        for start in range(0, len(sequences), _CHUNK):
            batch = Batch(**sequences[start : start + _CHUNK].padded())
            inside = torch.arange(batch.values.shape[1]) < batch.lengths[:, None]
            parts.append(self.model_.describe(batch)[inside].numpy())
        return np.concatenate(parts)

    def _log_ratios(
        self,
        totals: np.ndarray,
        features: np.ndarray,
        codes: np.ndarray,
        layout: Layout,
    ) -> np.ndarray:
        logs = np.zeros(len(codes))
        for given, count in zip(codes.T, layout.n_options, strict=True):
            if self.weighting:
                logs += log_propensity(totals, given, is_dose=not count)
                logs -= log_propensity(features, given, is_dose=not count)
        return logs

    def _regress(
        self,
        features: np.ndarray,
        actions: np.ndarray,
        outcomes: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        """Fit one horizon, and hand its coefficients to the module."""
        model, horizon, n_features = self.model_, actions.shape[1], features.shape[1]
        plans = actions.sum(axis=1, keepdims=True) if self.cumulative else actions
        design = np.column_stack([features, plans.reshape(len(plans), -1)])
        for index, outcome in enumerate(outcomes.T):
            seen = np.flatnonzero(~np.isnan(outcome))
            inputs, change = design[seen], outcome[seen] - features[seen, index]
            reach = _WILD * (robust_deviation(change) or 1.0)
            change = change.clip(np.median(change) - reach, np.median(change) + reach)
            fit = Ridge(alpha=1.0).fit(inputs.astype(float), change, weights[seen])
            slopes, cell = torch.from_numpy(fit.coef_), (horizon - 1, index)
            model.history_weights[cell] = slopes[:n_features]
            model.history_weights[(*cell, index)] += 1
            model.treatment_weights[cell][:horizon] = slopes[n_features:].view(
                plans.shape[1:]
            )
            model.intercepts[cell] = fit.intercept_
            model.std[cell] = max(robust_deviation(change - fit.predict(inputs)), 1e-6)

    def _export_model(self) -> dict[str, Any]:
        return {
            "weights": weights_of(self.model_),
            "imbalance": self.imbalance_.to_numpy(),
        }

    def _restore_model(self, saved: dict[str, Any]) -> None:
        self.model_ = with_weights(LinearForecaster(self.layout_), saved["weights"])
        self.imbalance_ = _by_horizon(saved["imbalance"])

    def _check_horizon(self, horizon: int) -> None:
        super()._check_horizon(horizon)
        if np.isnan(self.imbalance_[horizon]):
            raise ValueError(
                f"Training had too few complete windows of {horizon} steps for a "
                "regression. Use a shorter horizon, or GNetPlanner or VCIPPlanner."
            )
        left = self.imbalance_.loc[:horizon]
        if (
            self.max_imbalance is not None
            and (failed := left > self.max_imbalance).any()
        ):
            raise ValueError(
                f"At horizon {failed.idxmax()} the weights fail to balance the "
                f"confounders: a correlation of {left[failed].iloc[0]:.2f} with the "
                f"treatment remains, above max_imbalance={self.max_imbalance}, so an "
                "effect could have the wrong sign. Use GNetPlanner or VCIPPlanner."
            )


def _by_horizon(values: np.ndarray) -> pd.Series:
    return pd.Series(values, pd.RangeIndex(1, len(values) + 1, name="horizon"))
