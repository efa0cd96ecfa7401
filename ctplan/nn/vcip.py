"""Variational counterfactual intervention planning (Wang et al., ICML 2025).

The latent state is a recurrent summary, the latest readings and the subject's
effects. Equation numbers are the paper's.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from ctplan.nn.backbones import Recurrent
from ctplan.nn.dynamics import Dynamics
from ctplan.nn.head import count_features
from ctplan.nn.layers import Perceptron, frozen, masked_mean
from ctplan.nn.layout import Batch, Layout
from ctplan.nn.likelihood import robust_nll
from ctplan.nn.policy import Policy
from ctplan.nn.state import State

_WINDOW_SHARE = 0.1
_BOUND_PATHS = 4


class VCIP(Dynamics):
    """The generative model, the inference model and both treatment models."""

    def __init__(
        self,
        layout: Layout,
        *,
        hidden_size: int,
        head_size: int,
        inference_size: int,
        n_effects: int,
        n_paths: int,
        adjustment: float,
        step_likelihood: bool,
        dropout: float,
    ) -> None:
        backbone = Recurrent(
            count_features(layout), hidden_size, 0, nn.Dropout(dropout)
        )
        super().__init__(
            layout, backbone, head_size=head_size, n_effects=n_effects, n_paths=n_paths
        )
        self.adjustment = adjustment
        self.step_likelihood = step_likelihood
        width, n_variables = inference_size, layout.n_variables

        self.future = nn.LSTM(layout.n_actions, width, batch_first=True)
        self.prior = Perceptron(hidden_size + width, width, 2 * n_variables)
        n_inputs = hidden_size + width + 2 * layout.n_outcomes
        self.posterior = Perceptron(n_inputs, 2 * width, 2 * n_variables)

        self.state_policy = Policy(hidden_size, width, layout.n_options)
        self.habit = nn.LSTM(hidden_size + layout.n_actions, width, batch_first=True)
        self.history_policy = Policy(width, width, layout.n_options)

    def loss(self, batch: Batch) -> Tensor:
        if not self.step_likelihood:
            return self._window_loss(batch)
        steps, _, change = self.forecast_all(batch)
        loss = self.step_loss(batch, steps, change)
        # A window needs a slow step-by-step rollout, so only some batches get one.
        if self.training and torch.rand(()) < _WINDOW_SHARE:
            # Fitted to the last outcome alone, the dynamics would absorb confounding.
            with frozen(self.backbone, self.head):
                loss = loss + self._window_loss(batch) / batch.values.shape[1]
        return loss

    def negative_elbo(self, state: State, treatments: Tensor, target: Tensor) -> Tensor:
        """Return Eq. 19 for plans of shape (batch, plans, horizon, treatments).

        `target` has shape (batch, outcomes), with NaN where there is none.
        """
        n_plans = treatments.shape[1]
        paths = torch.linspace(0, len(self.noise) - 1, _BOUND_PATHS).long()
        paths = paths.repeat(n_plans)
        bound, _ = self._bound(
            self.draw(self.branch(state, len(paths)), self.effect_noise[paths]),
            treatments.repeat_interleave(_BOUND_PATHS, 1),
            target,
            self.noise[paths],
        )
        return bound.unflatten(1, (n_plans, _BOUND_PATHS)).mean(-1)

    def _window_loss(self, batch: Batch) -> Tensor:
        """Return Eq. 19 and the treatment models' losses on one window a subject."""
        n_outcomes = self.layout.n_outcomes
        labelled = batch.observed[:, 1:, :n_outcomes].any(-1).float().sum(0)
        end = 1 + int(torch.multinomial(labelled + 1e-9, 1))
        horizon = 1 + int(torch.randint(min(self.layout.max_horizon, end), ()))
        window = slice(end - horizon + 1, end + 1)
        seen = batch.observed[:, end, :n_outcomes]
        complete = seen.any(-1) & batch.known[:, window].flatten(1).all(-1)

        state = self.summarise(batch.head(end - horizon + 1))
        state = self.draw(state, torch.randn_like(state.effects.mean))
        target = batch.values[:, end, :n_outcomes].where(seen, torch.nan)
        noise = torch.randn_like(batch.values[:, None, window])
        bound, treatment_nll = self._bound(
            state, batch.treatments[:, None, window], target, noise
        )
        return masked_mean(bound[:, 0] + treatment_nll[:, 0], complete)

    def _bound(
        self, state: State, treatments: Tensor, target: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return Eq. 19 and the treatment models' negative log-likelihood, by path."""
        n_outcomes, horizon = self.layout.n_outcomes, treatments.shape[2]
        scales = self.change_scales[:n_outcomes]
        wanted, target = ~target.isnan()[:, None], target.nan_to_num()[:, None]
        actions = self.actions(treatments)
        futures = self.future(actions.flatten(0, 1).flip(1))[0].flip(1)
        futures = futures.unflatten(0, actions.shape[:2])
        with torch.no_grad() if self.training else nullcontext():
            course, _ = self.rollout(state, treatments)

        start, bound, summaries = state, actions.new_zeros(actions.shape[:2]), []
        shortfall = target - course[:, :, -1]
        for step in range(horizon):
            state, change, summary = self.transition(state, actions[:, :, step])
            summaries.append(summary)
            if step == horizon - 1:
                break
            std = change.variance.sqrt()
            # The inference model is told the even share of what is left to make up.
            share = shortfall * wanted / (scales * std[..., :n_outcomes])
            share = (share / (horizon - step)).asinh()
            context = summary, futures[:, :, step]
            prior = _normal(self.prior(*context))
            posterior = _normal(
                self.posterior(*context, share, wanted.expand_as(share))
            )
            bound = bound + torch.distributions.kl_divergence(posterior, prior).sum(-1)
            surprise = posterior.loc + posterior.scale * noise[..., step, :]
            state = self.observe(state, change.mean + std * surprise)
            shortfall = target - state.level[..., :n_outcomes]
            shortfall = shortfall - (course[:, :, -1] - course[:, :, step])

        error = (target - state.level[..., :n_outcomes]) / scales
        nll = robust_nll(
            (error - change.mean[..., :n_outcomes]).square(),
            change.variance[..., :n_outcomes],
            self.cutoffs[:n_outcomes],
        )
        bound = bound + (nll * wanted).sum(-1)

        # Eq. 19 would drive the first treatment model's likelihood to minus infinity,
        # so both are fitted by maximum likelihood and held fixed inside the bound.
        states = torch.stack(summaries, 2)
        earlier = torch.cat([start.last_action[:, :, None], actions[:, :, :-1]], 2)
        with frozen(self.state_policy, self.habit, self.history_policy):
            by_state, by_history = self._treatment_fit(states, earlier, treatments)
        bound = bound + self.adjustment * (by_state - by_history)
        if not self.training:
            return bound, torch.zeros_like(bound)
        by_state, by_history = self._treatment_fit(states.detach(), earlier, treatments)
        return bound, -by_state - by_history

    def _treatment_fit(
        self, states: Tensor, earlier: Tensor, treatments: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the log-likelihoods of Eq. 12 and Eq. 13, summed over a window."""
        inputs = torch.cat([states[:, :, :1].expand_as(states), earlier], -1)
        habits = self.habit(inputs.flatten(0, 1))[0].unflatten(0, inputs.shape[:2])
        return (
            self.state_policy(treatments, states).sum((-1, -2)),
            self.history_policy(treatments, habits).sum((-1, -2)),
        )


def _normal(outputs: Tensor) -> torch.distributions.Normal:
    mean, spread = outputs.chunk(2, -1)
    return torch.distributions.Normal(mean, spread.clamp(-5, 3).exp(), False)
