"""What a network reads at each step, and the head that forecasts the next."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ctplan.nn.layers import Perceptron
from ctplan.nn.layout import Layout
from ctplan.nn.link import Link
from ctplan.nn.readings import N_FEATURES, Readings

# In typical changes. Without a floor, a constant variable would own the loss.
_MIN_OUTCOME_STD, _MIN_COVARIATE_STD = 0.01, 0.05


def join_features(readings: Readings, last_actions: Tensor, static: Tensor) -> Tensor:
    static = static.expand(-1, last_actions.shape[1], -1)
    return torch.cat([readings.features(), last_actions, static], -1)


def feature_groups(layout: Layout) -> dict[str, Tensor]:
    """Say which columns of `join_features` describe what."""
    n_readings = N_FEATURES * layout.n_variables
    readings = torch.arange(n_readings).view(N_FEATURES, -1)
    return {
        "outcomes": readings[:, : layout.n_outcomes].ravel(),
        "covariates": readings[:, layout.n_outcomes :].ravel(),
        "treatments": n_readings + torch.arange(layout.n_actions),
        "static": n_readings + layout.n_actions + torch.arange(layout.n_static),
    }


def count_features(layout: Layout) -> int:
    return sum(len(columns) for columns in feature_groups(layout).values())


class Change(NamedTuple):
    """A forecast of each variable's change, in typical changes."""

    mean: Tensor
    variance: Tensor
    loadings: Tensor


class Head(nn.Module):
    """Forecast the change from a summary, the treatment and the current readings."""

    min_std: Tensor
    retained: Tensor
    pulls: Tensor

    def __init__(
        self,
        layout: Layout,
        width: int,
        n_effects: int,
        reads_current: bool,
        units: int | None = None,
    ) -> None:
        super().__init__()
        self.reads_current, self.n_effects = reads_current, n_effects
        size = layout.n_variables
        n_inputs = width + layout.n_actions + reads_current * count_features(layout)
        self.network = Perceptron(
            n_inputs, units or 2 * width, size * (2 + n_effects), depth=2
        )
        # Loadings of exactly zero are a saddle point of the likelihood.
        self.network.output.weight.data[2 * size :].normal_(std=0.05)
        self.curvature = nn.Parameter(torch.zeros(size))
        is_outcome = torch.arange(size) < layout.n_outcomes
        min_std = torch.where(is_outcome, _MIN_OUTCOME_STD, _MIN_COVARIATE_STD)
        self.register_buffer("min_std", min_std, persistent=False)
        reversions = torch.tensor(layout.reversions) * reads_current
        pulls = reversions / torch.tensor(layout.change_scales)
        self.reverts = bool(reversions.any())
        self.register_buffer("retained", 1 - reversions, persistent=False)
        self.register_buffer("pulls", pulls, persistent=False)

    @property
    def link(self) -> Link:
        return Link.learned(self.curvature)

    def forward(self, summary: Tensor, features: Tensor, actions: Tensor) -> Change:
        current = [features] if self.reads_current else []
        size = len(self.min_std)
        outputs = self.network(summary, *current, actions)
        mean, spread, loadings = outputs.tensor_split([size, 2 * size], -1)
        std = self.min_std + softplus(spread).square()
        loadings = loadings.unflatten(-1, (size, self.n_effects))
        mean, slope = self.link(mean)
        loadings = loadings * slope[..., None]
        if self.reverts:
            # Small weights then mean an autoregression, rather than a random walk.
            last, _, log_age, _ = features[..., : N_FEATURES * size].split(size, -1)
            mean = mean - self.pulls * self.retained ** log_age.expm1() * last
        return Change(mean, (std * slope).square(), loadings)
