"""Forecasting real records under the treatments that were really given."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ctplan.metrics import (
    Diagnostics,
    factual_windows,
    forecast_skill,
    tabulate_diagnostics,
)
from ctplan.panel import Panel, PanelTransformer, Sequences
from ctplan.planners._support import Support
from ctplan.planning import Forecast


class Backtest:
    """Windows of real records, with their outcomes, forecasts and last readings."""

    def __init__(
        self,
        panel: Panel,
        sequences: Sequences,
        transformer: PanelTransformer,
        horizon: int,
        forecast: Callable[[Sequences, np.ndarray], Forecast],
    ) -> None:
        self.transformer, self.forecast = transformer, forecast
        outcomes = list(panel.roles.outcomes)
        self.windows = windows = factual_windows(sequences, len(outcomes), horizon)
        if not len(windows.rows):
            raise ValueError(
                "No outcome was measured after a known treatment, so there is nothing "
                "to score. Pass whole records."
            )
        # From the table, since scaling may have rounded or clipped a value.
        values = np.full((len(sequences.values), len(outcomes)), np.nan)
        rows, _ = transformer.grid_.rows(panel)
        values[rows] = panel.table[outcomes]
        self.truth, last = windows.outcomes(values), windows.histories.latest(values)
        typical = transformer.units_.decode_outcomes(np.zeros(len(outcomes)))
        self.unchanged = np.where(np.isnan(last), typical, last)[:, None]
        self.factual = forecast(windows.histories, windows.treatments)

    def skill(self) -> float:
        return forecast_skill(self.truth, self.factual.expected, self.unchanged)

    def diagnose(self, support: Support, coverage: float) -> Diagnostics:
        histories, care = self.windows.histories, support.care
        draws = np.random.default_rng(0).random(self.windows.treatments.shape)
        drawn = support.apply(care.sample, histories, draws)
        low, high = self.factual.interval(coverage)
        forecasts = {
            "mean": self.factual.expected,
            "low": low,
            "high": high,
            "unchanged": self.unchanged,
            "simulated": self.forecast(histories, drawn).expected,
        }
        outcomes, chances = (
            self.transformer.roles_.outcomes,
            self._next_chances(support),
        )
        return tabulate_diagnostics(outcomes, self.truth, forecasts, coverage, chances)

    def _next_chances(self, support: Support) -> pd.DataFrame:
        care = support.care

        def chances(context: Tensor) -> Tensor:
            blank = context.new_zeros(len(context), 1, 1, len(care.sizes))
            return (
                torch.cat(care.log_chances(context[:, None], blank)).exp().flatten(1).T
            )

        levels = [
            (treatment.name, level)
            for treatment, knots in zip(
                self.transformer.treatments_, care.knots.split(care.sizes), strict=True
            )
            for level in treatment.write(treatment.to_values(knots.numpy())).tolist()
        ]
        names = pd.MultiIndex.from_tuples(levels, names=["treatment", "level"])
        return pd.DataFrame(
            support.apply(chances, self.windows.histories), columns=names
        )
