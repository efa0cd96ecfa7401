"""Turning a forecast into the tables that the user reads."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ctplan.panel import Panel, PanelTransformer, future_table
from ctplan.planning._calibration import Calibration, chance_within
from ctplan.planning._plan import Plan
from ctplan.planning._request import Request
from ctplan.planning._targets import Limits

_CENTRAL_COVERAGE = 0.2


@dataclass(frozen=True)
class Forecast:
    """Outcomes of shape (subjects, horizon, outcomes), ready to report."""

    transformer: PanelTransformer
    calibration: Calibration
    mean: np.ndarray
    std: np.ndarray
    """Both on the model's scale."""
    expected: np.ndarray
    """The mean in the user's units."""

    def interval(self, coverage: float) -> np.ndarray:
        offsets = self.calibration.interval(coverage, self.mean.shape[1])
        return self.transformer.units_.decode_outcomes(
            self.mean + self.std * offsets[:, None]
        )

    def chance(self, limits: Limits) -> np.ndarray:
        """Return the chance of meeting all ranges in `limits`; NaN if there is none."""
        ranges = [np.where(limits.points, np.nan, end) for end in limits]
        if np.isnan(ranges[0]).all():
            return np.full(len(self.mean), np.nan)
        errors = self.calibration.even_sample(self.mean.shape[1])
        scaled = self.transformer.units_.encode_limits(*ranges)
        chances = chance_within(scaled, self.mean, self.std, errors)
        return np.where(np.isnan(ranges[0]).all(axis=(1, 2)), np.nan, chances)

    def table(self, history: Panel, coverage: float) -> pd.DataFrame:
        (low, high), columns = self.interval(coverage), {}
        for index, name in enumerate(history.roles.outcomes):
            columns[name] = self.expected[..., index]
            columns[f"{name}_low"], columns[f"{name}_high"] = (
                low[..., index],
                high[..., index],
            )
        return future_table(history, self.transformer.grid_, 1, columns)

    def samples(
        self, history: Panel, n_samples: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        errors = self.calibration.sample(self.mean.shape[1], n_samples, rng)
        scaled = self.mean[:, None] + self.std[:, None] * errors
        values = self.transformer.units_.decode_outcomes(scaled).reshape(
            -1, *errors.shape[1:]
        )
        copies = history.origins()[np.arange(len(history)).repeat(n_samples)]
        numbers = np.arange(len(values))[:, None] % n_samples + np.zeros(
            errors.shape[1], int
        )
        columns: dict[Hashable, np.ndarray] = {"sample": numbers}
        columns.update(
            zip(history.roles.outcomes, np.moveaxis(values, -1, 0), strict=True)
        )
        return future_table(copies, self.transformer.grid_, 1, columns)


class Floor(NamedTuple):
    """The least support that a plan may have, and that of one pressed against it."""

    least: float
    pressed: float
    max_surprise: float
    """The least support, as the search measures it."""


def check_outcome_names(panel: Panel) -> None:
    """Refuse an outcome whose column in the results would overwrite another."""
    outcomes = panel.roles.outcomes
    taken = {"probability", "reachable", "support", "corridor_probability", "sample"}
    taken |= {f"{name}_{side}" for name in outcomes for side in ("low", "high")}
    if clashes := [name for name in outcomes if name in taken]:
        raise ValueError(
            f"The outcome {clashes[0]!r} has the name of a column that plans add. "
            "Rename it."
        )


def report(
    history: Panel,
    request: Request,
    treatments: Mapping[Hashable, np.ndarray],
    forecast: Forecast,
    support: np.ndarray,
    floor: Floor,
    coverage: float,
) -> Plan:
    """Assemble a plan, and say whether it does what was asked."""
    roles, grid, target = history.roles, forecast.transformer.grid_, request.target
    trajectory = forecast.table(history, coverage)
    columns = dict(trajectory.items())
    keys = {name: columns.pop(name) for name in (*roles.subject, roles.time)}
    last_steps = slice(request.horizon - 1, None, request.horizon)
    summary = {name: column.to_numpy()[last_steps] for name, column in columns.items()}
    summary["probability"] = forecast.chance(target)

    # At the edge of the data, an interval may reach a target by being wide alone.
    intervals = np.where(
        (support <= floor.pressed)[:, None, None],
        forecast.interval(min(coverage, _CENTRAL_COVERAGE)),
        forecast.interval(coverage),
    )
    low, high = np.where(target.points, intervals, forecast.expected)
    missed = (high < target.low) | (low > target.high)
    chances = [forecast.chance(corridor.limits) for corridor in request.corridors]
    kept = [c >= p for c, (_, p) in zip(chances, request.corridors, strict=True)]
    backed = support >= floor.least
    summary["reachable"] = np.logical_and.reduce(
        [~missed.any(axis=(1, 2)), backed, *kept]
    )
    summary["support"] = support
    if chances:
        summary["corridor_probability"] = np.min(chances, axis=0)

    def limits_table(limits: list[Limits]) -> pd.DataFrame:
        blank = Limits.empty(history, request.horizon)
        lows, highs = zip(blank, *limits, strict=True)
        ends = {"low": np.fmax.reduce(lows), "high": np.fmin.reduce(highs)}
        cells = {
            f"{name}_{side}": end[..., index].ravel()
            for index, name in enumerate(roles.outcomes)
            for side, end in ends.items()
        }
        return pd.DataFrame(keys | cells)

    return Plan(
        future_table(history, grid, 1 - roles.lag, treatments),
        trajectory,
        pd.DataFrame(summary, history.subjects),
        limits_table([target]),
        limits_table([corridor.limits for corridor in request.corridors]),
        history,
    )
