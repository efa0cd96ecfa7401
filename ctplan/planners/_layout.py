"""Measuring the training data for a model's constructor."""

import numpy as np

from ctplan.nn.layout import Layout, action_columns
from ctplan.panel import PanelTransformer, Sequences, robust_deviation

_SPARE_CHANGES = 4.0
_MIN_CHANGE = 1e-4
_MIN_REVERSION, _WILD = 0.1, 4.0
_MIN_ACTION_SCALE = 1e-3
_COMMON_GAPS = 0.99


def measure_layout(
    transformer: PanelTransformer, sequences: Sequences, max_horizon: int
) -> Layout:
    rows, owners = sequences.rows, sequences.owners
    rhythms = [
        _rhythm(column[rows], owners, sequences.lengths.mean())
        for column in sequences.values.T
    ]
    change_scales, change_limits, intervals, jumpy = zip(*rhythms, strict=True)
    n_options, means, scales = transformer.units_.n_options, [], []
    for treatment, option in action_columns(n_options):
        codes = sequences.treatments[:, treatment]
        codes = codes[~np.isnan(codes)]
        inputs = codes if option < 0 else codes == option
        means.append(float(inputs.mean(dtype=float)))
        # An indicator keeps one scale, or a rare option's would swamp the rest.
        spread = robust_deviation(inputs) if option < 0 else 0.5
        scales.append(max(spread, _MIN_ACTION_SCALE))
    return Layout(
        n_outcomes=len(transformer.roles_.outcomes),
        n_static=sequences.static.shape[1],
        max_horizon=int(max_horizon),
        change_scales=change_scales,
        change_limits=change_limits,
        reversions=tuple(_reversion(c[rows], owners) for c in sequences.values.T),
        intervals=intervals,
        longest_gaps=tuple(
            _longest_gap(column[rows], owners, interval)
            for column, interval in zip(sequences.values.T, intervals, strict=True)
        ),
        typical_ages=_typical_ages(sequences),
        jumpy=jumpy,
        n_options=n_options,
        action_means=tuple(means),
        action_scales=tuple(scales),
        knots=tuple(map(_knots, sequences.treatments.T, n_options)),
    )


def _longest_gap(values: np.ndarray, owners: np.ndarray, interval: float) -> float:
    """Count only gaps that a reading closes, since no other is ever scored."""
    steps = np.flatnonzero(~np.isnan(values))
    starts = np.searchsorted(owners, owners[steps])
    gaps = np.minimum(np.diff(steps, prepend=-1), steps - starts + 1)
    common = np.quantile(gaps, _COMMON_GAPS) if len(gaps) else 0
    return float(max(common, interval))


def _typical_ages(sequences: Sequences) -> tuple[float, ...]:
    seen = ~np.isnan(sequences.values)
    if sequences.ages is None:
        return (0.0,) * seen.shape[1]
    pairs = zip(sequences.ages.T, seen.T, strict=True)
    return tuple(
        float(np.median(age[mask])) if mask.any() else 0.0 for age, mask in pairs
    )


def _knots(codes: np.ndarray, n_options: int) -> tuple[float, ...]:
    """Place knots where doses are common, and evenly too, so that gaps have some."""
    if n_options:
        return tuple(map(float, range(n_options)))
    doses = codes[~np.isnan(codes)].clip(0, 1)
    even, spacing = np.linspace(0, 1, 7), max(robust_deviation(doses) / 4, 1e-4)
    knots = [0.0, 1.0]
    for dose in (
        *np.quantile(doses, [0.5, *even, 0.95, 0.99], method="nearest"),
        *even,
    ):
        if np.abs(np.subtract(knots, dose)).min() > spacing:
            knots.append(float(dose))
    return tuple(sorted(knots))


def _reversion(values: np.ndarray, owners: np.ndarray) -> float:
    """Fit a first-order autoregression, and take a slow one for a random walk."""
    steps = np.flatnonzero(~np.isnan(values))
    paired = np.diff(owners[steps]) == 0
    bounded = values[steps].clip(-_WILD, _WILD).astype(float)
    before, after = bounded[:-1][paired], bounded[1:][paired]
    if not before.any():
        return 0.0
    kept = np.clip(before @ after / (before @ before), 0.01, 1)
    reversion = 1 - kept ** (1 / np.diff(steps)[paired].mean())
    return float(reversion) if reversion > _MIN_REVERSION else 0.0


def _rhythm(
    values: np.ndarray, owners: np.ndarray, mean_length: float
) -> tuple[float, tuple[float, float], float, bool]:
    """Measure a variable's typical and largest changes, its interval, and jumpiness."""
    steps = np.flatnonzero(~np.isnan(values))
    paired = np.diff(owners[steps]) == 0
    gaps, changes = np.diff(steps)[paired], np.diff(values[steps])[paired]
    if not len(gaps):
        is_flag = len(np.unique(values[steps])) <= 2
        return float(mean_length**-0.5), (-np.inf, np.inf), np.inf, is_flag
    scale = max(robust_deviation(changes / np.sqrt(gaps)) or 1.0, _MIN_CHANGE)
    fall, rise = min(changes.min() / scale, 0), max(changes.max() / scale, 0)
    limits = float(fall - _SPARE_CHANGES), float(rise + _SPARE_CHANGES)
    return scale, limits, float(np.median(gaps)), bool(np.mean(changes == 0) > 0.5)
