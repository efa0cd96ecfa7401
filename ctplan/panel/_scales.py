"""The scale on which a measurement is modelled."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

MAX_SCALED = 1e4
"""Keeps a wild value, and its square, finite in single precision."""

# So few negative values are taken for slips, and do not rule out a logarithm.
_STRAY_SHARE = 1e-3
_MAX_SAMPLE = 100_000
# In nats a reading. Models learn mild skew well enough, and errors on a logarithm
# grow when mapped back, so it has to win clearly.
_LOG_MARGIN = 0.25


def robust_deviation(values: np.ndarray) -> float:
    """A standard deviation that a few wild values do not inflate; 0 if constant."""
    if not len(values) or np.ptp(values) == 0:
        return 0.0
    clipped = np.clip(values, *np.quantile(values, [0.005, 0.995]))
    return float(np.std(clipped if np.ptp(clipped) else values))


@dataclass(frozen=True)
class Scale:
    """An invertible map from a column's units to about zero mean and unit spread.

    Attributes
    ----------
    knee : float or None
        None for a linear scale. Otherwise the map is ``asinh(value / knee)``, a
        logarithm that turns linear near `knee` so that exact zeros are allowed.
    center, spread : float
        What is subtracted and divided by after that. The center also stands in for
        a value that has not been measured yet.
    floor : float
        The least value that a forecast can take.
    """

    knee: float | None = None
    center: float = 0.0
    spread: float = 1.0
    floor: float = -np.inf

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        owners: np.ndarray,
        kind: str = "auto",
        fill_value: float | None = None,
    ) -> Self:
        """Choose a scale for readings in time order, given each one's subject."""
        if np.isnan(values).any():
            values, owners = values[~np.isnan(values)], owners[~np.isnan(values)]
        if not len(values):
            return cls()
        scale = cls(floor=0.0 if values.min() == 0 else -np.inf)
        if kind != "linear" and np.mean(values < 0) < _STRAY_SHARE and values.max() > 0:
            logarithmic = cls(knee=_knee(values), floor=0.0)
            if kind == "log" or _prefers(logarithmic, values, owners):
                scale = logarithmic
        warped = scale._warp(values)
        spread = robust_deviation(warped) or abs(warped[0]) or 1.0
        center = np.median(warped) if fill_value is None else scale._warp(fill_value)
        return replace(scale, center=float(center), spread=float(spread))

    def encode(self, values: np.ndarray | float) -> np.ndarray:
        """Map from the user's units to the model's."""
        scaled = (self._warp(values) - self.center) / self.spread
        return np.clip(scaled, -MAX_SCALED, MAX_SCALED)

    def decode(self, scaled: np.ndarray, std: np.ndarray | float = 0.0) -> np.ndarray:
        """Map back; with `std`, give the mean of a normal variable mapped back."""
        values = scaled.astype(float) * self.spread + self.center
        if self.knee is not None:
            variance = np.square(std * self.spread)
            values = self.knee * np.sinh(values.clip(-300, 300)) * np.exp(variance / 2)
        return np.maximum(values, self.floor)

    def log_slope(self, values: np.ndarray) -> np.ndarray:
        """Return what turns a log-density on this scale into one in user's units."""
        numbers = np.asarray(values, dtype=float)
        widths = (
            np.ones_like(numbers) if self.knee is None else np.hypot(numbers, self.knee)
        )
        return -np.log(self.spread * widths)

    def _warp(self, values: np.ndarray | float) -> np.ndarray:
        numbers = np.asarray(values, dtype=float)
        return numbers if self.knee is None else np.arcsinh(numbers / self.knee)


def _knee(values: np.ndarray) -> float:
    """The more zeros there are, the nearer they are put to the other values."""
    positive = values[values > 0]
    share_of_zeros = 1 - len(positive) / len(values)
    closeness = np.clip(10 * share_of_zeros, 1e-3, 1)
    return float(np.quantile(positive, share_of_zeros) * closeness)


def _prefers(logarithmic: Scale, values: np.ndarray, owners: np.ndarray) -> bool:
    """Compare the likelihoods of a first-order autoregression on the two scales."""
    assert logarithmic.knee is not None
    after = np.flatnonzero(owners[1:] == owners[:-1]) + 1
    if len(after) < len(values) / 10:
        # With about one reading a subject, only the levels can be compared.
        previous, current = np.zeros_like(values), values
    else:
        previous, current = values[after - 1], values[after]
    kept = slice(None, None, len(current) // _MAX_SAMPLE + 1)
    previous, current = previous[kept], current[kept]
    if len(np.unique(current)) < 10:
        return False

    def log_residual(scale: Scale) -> float:
        x, y = scale._warp(previous), scale._warp(current)
        x, y = (z.clip(*np.quantile(z, [0.001, 0.999])) for z in (x, y))
        x, y = x - x.mean(), y - y.mean()
        slope = x @ y / (x @ x) if x.any() else 0.0
        return np.log(robust_deviation(y - slope * x) + np.finfo(float).tiny)

    log_slope = logarithmic.log_slope(current).mean()
    return log_residual(logarithmic) - log_slope + _LOG_MARGIN < log_residual(Scale())
