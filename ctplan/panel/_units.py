"""Between the user's units and the model's, for what lies after the origin."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctplan.panel._encodings import Dose, Options
from ctplan.panel._panel import Panel
from ctplan.panel._scales import Scale

# As a share of the range. A dose further out than this is probably in another unit.
_DOSE_MARGIN = 0.25
_CLEAR_GAIN = 0.98


@dataclass(frozen=True)
class Units:
    """Converts arrays whose last axis is the treatments or the outcomes."""

    treatments: tuple[Dose | Options, ...]
    outcomes: tuple[Scale, ...]

    @property
    def n_options(self) -> tuple[int, ...]:
        """The number of options of each treatment; 0 for a dose."""
        return tuple(treatment.n_options for treatment in self.treatments)

    def encode_treatments(self, history: Panel, given: np.ndarray) -> np.ndarray:
        codes = np.empty(given.shape, dtype=np.float32)
        per_subject = given[0, ..., 0].size

        def locate(cell: int) -> str:
            origin = history.last_rows[cell // per_subject]
            return f"the plan after {history.locate(origin)}"

        for index, treatment in enumerate(self.treatments):
            column = pd.Series(given[..., index].ravel()).infer_objects()
            encoded = treatment.to_codes(treatment.read(column, locate))
            if np.isnan(encoded).any():
                raise ValueError(
                    f"The treatment {treatment.name!r} is blank in "
                    f"{locate(int(np.isnan(encoded).argmax()))}. Give it a value."
                )
            far = np.abs(encoded - 0.5) > 0.5 + _DOSE_MARGIN
            if isinstance(treatment, Dose) and far.any():
                warnings.warn(
                    f"A dose of {column[far].iloc[0]} for {treatment.name!r} is far "
                    f"outside its range, {treatment.low:g} to {treatment.high:g}, so "
                    "no data back its forecast. Check the units.",
                    stacklevel=4,
                )
            codes[..., index] = encoded.reshape(given.shape[:-1])
        return codes

    def decode_treatments(self, codes: np.ndarray) -> dict[Hashable, np.ndarray]:
        return {
            treatment.name: treatment.write(treatment.to_values(codes[..., index]))
            for index, treatment in enumerate(self.treatments)
        }

    def encode_outcomes(self, values: np.ndarray) -> np.ndarray:
        columns = [s.encode(values[..., i]) for i, s in enumerate(self.outcomes)]
        return np.stack(columns, axis=-1)

    def encode_limits(
        self, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scale limits on the outcomes. One at an outcome's floor leaves it open."""
        floors, is_range = np.array([s.floor for s in self.outcomes]), low < high
        return (
            np.where(is_range & (low <= floors), -np.inf, self.encode_outcomes(low)),
            np.where(high == np.inf, np.inf, self.encode_outcomes(high)),
        )

    def decode_outcomes(
        self, scaled: np.ndarray, std: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """With `std`, return the mean of each normal distribution, mapped back."""
        stds = np.broadcast_to(std, scaled.shape)
        columns = [
            scale.decode(scaled[..., index], stds[..., index])
            for index, scale in enumerate(self.outcomes)
        ]
        return np.stack(columns, axis=-1)

    def fit_max_std(
        self,
        truth: np.ndarray,
        mean: np.ndarray,
        std: np.ndarray,
        caps: Sequence[float],
    ) -> np.ndarray:
        """Choose, for each outcome, the most spread that may raise its forecast mean.

        On a log scale a wide normal tail would set the mean, even where the spread
        comes from falls to zero. `caps` are in e-folds, and a later one is taken only
        if it clearly forecasts the held-out `truth` better.
        """
        spreads = np.array([scale.spread for scale in self.outcomes])
        chosen, least = caps[0] / spreads, np.full(len(spreads), np.inf)
        for cap in caps:
            expected = self.decode_outcomes(mean, std.clip(max=cap / spreads))
            error = np.nansum(np.square(expected - self.decode_outcomes(truth)), (0, 1))
            better = error < _CLEAR_GAIN * least
            chosen[better], least[better] = cap / spreads[better], error[better]
        return chosen
