"""The linear forecasts of a marginal structural model (Robins et al., 2000)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ctplan.nn.gaps import fade, is_overdue
from ctplan.nn.head import count_features, join_features
from ctplan.nn.layout import ActionEncoder, Batch, Layout
from ctplan.nn.readings import Readings, track


class State(NamedTuple):
    """A history's features, and the variance that an overdue outcome adds."""

    features: Tensor
    variance: Tensor


class LinearForecaster(nn.Module):
    """One direct regression for each horizon, with coefficients set from outside."""

    change_scales: Tensor
    history_weights: Tensor
    treatment_weights: Tensor
    intercepts: Tensor
    std: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout, self.actions = layout, ActionEncoder(layout)
        self.n_inputs = len(layout.action_means)
        horizon, n_outcomes = layout.max_horizon, layout.n_outcomes
        n_features = count_features(layout) + self.n_inputs
        for name, tensor in {
            "change_scales": torch.tensor(layout.change_scales),
            "history_weights": torch.zeros(horizon, n_outcomes, n_features),
            "treatment_weights": torch.zeros(
                horizon, n_outcomes, horizon, self.n_inputs
            ),
            "intercepts": torch.zeros(horizon, n_outcomes),
            "std": torch.ones(horizon, n_outcomes),
        }.items():
            self.register_buffer(name, tensor)

    def describe(self, batch: Batch) -> Tensor:
        """Return each step's features, followed by the totals of treatment so far."""
        return self._describe(batch, track(batch, self.change_scales)[0])

    def _describe(self, batch: Batch, readings: Readings) -> Tensor:
        actions = self.actions(batch.treatments, batch.known)
        features = join_features(readings, actions, batch.static[:, None])
        return torch.cat([features, actions[..., : self.n_inputs].cumsum(1)], -1)

    def encode(self, **tensors: Tensor) -> State:
        batch = Batch(**tensors)
        readings, _ = track(batch, self.change_scales)
        overdue = is_overdue(readings, self.layout)
        level, variance = fade(readings, self.layout)
        readings = readings._replace(last=level.where(overdue, readings.last))
        variance = variance * overdue * self.change_scales.square()
        at_origin = torch.arange(len(batch.lengths)), batch.lengths - 1
        return State(
            self._describe(batch, readings)[at_origin],
            variance[at_origin][:, : self.layout.n_outcomes],
        )

    def rollout(self, state: State, treatments: Tensor) -> tuple[Tensor, Tensor]:
        horizon = treatments.shape[2]
        actions = self.actions(treatments)[..., : self.n_inputs]
        base = torch.einsum(
            "bf,hof->bho", state.features, self.history_weights[:horizon]
        )
        slopes = self.treatment_weights[:horizon, :, :horizon]
        effect = torch.einsum("bpsa,hosa->bpho", actions, slopes)
        outcomes = (base + self.intercepts[:horizon])[:, None] + effect
        std = (self.std[:horizon].square() + state.variance[:, None, None]).sqrt()
        return outcomes, std.expand_as(outcomes)

    def forecast(self, state: State, treatments: Tensor) -> tuple[Tensor, ...]:
        mean, std = self.rollout(state, treatments[:, None])
        return mean[:, 0], std[:, 0], mean[:, 0]
