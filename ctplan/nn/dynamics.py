"""The one-step model of measurements that every neural method builds on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ctplan.nn.augmentation import open_gaps, start_late
from ctplan.nn.backbones import Backbone, Memory
from ctplan.nn.gaps import bridge_gaps
from ctplan.nn.head import Change, Head, count_features, feature_groups, join_features
from ctplan.nn.layout import ActionEncoder, Batch, Layout
from ctplan.nn.likelihood import Effects, infer_effects
from ctplan.nn.readings import Readings, sum_between_readings, track
from ctplan.nn.state import State

_OUTLIER_CUTOFF = 4.0**2


class Steps(NamedTuple):
    """A batch as network inputs. Actions at a step lead on to the next."""

    readings: Readings
    anchors: Tensor
    features: Tensor
    actions: Tensor


class Dynamics(nn.Module, ABC):
    """Forecast the change in every outcome and covariate, step by step.

    A method supplies a backbone and its `loss`. Masks, the output head, encoding and
    rollouts are shared.
    """

    stages: tuple[str, ...] = ("network",)
    """The parts that are trained in turn. `loss` serves the one named by `stage`."""
    stage = "network"
    progress = 1.0
    """The share of the stage that is done."""

    change_scales: Tensor
    change_limits: Tensor
    typical_ages: Tensor
    intervals: Tensor
    cutoffs: Tensor
    weights: Tensor
    is_covariate_feature: Tensor
    noise: Tensor
    effect_noise: Tensor

    def __init__(
        self,
        layout: Layout,
        backbone: Backbone,
        *,
        head_size: int | None = None,
        n_effects: int = 0,
        n_paths: int = 1,
        forecast_covariates: bool = True,
        head_reads_current: bool = True,
    ) -> None:
        super().__init__()
        self.layout, self.backbone = layout, backbone
        self.forecast_covariates = forecast_covariates
        self.actions = ActionEncoder(layout)
        self.head = Head(
            layout, backbone.width, n_effects, head_reads_current, head_size
        )

        n_outcomes, n_variables = layout.n_outcomes, layout.n_variables
        # However many covariates there are, together they weigh as one outcome.
        covariate_weight = forecast_covariates / max(n_variables - n_outcomes, 1)
        is_outcome = torch.arange(n_variables) < n_outcomes
        constants = {
            "change_scales": torch.tensor(layout.change_scales),
            "change_limits": torch.tensor(layout.change_limits).T,
            "typical_ages": torch.tensor(layout.typical_ages),
            "intervals": torch.tensor(layout.intervals),
            "cutoffs": torch.where(torch.tensor(layout.jumpy), 1e4, _OUTLIER_CUTOFF),
            "weights": torch.where(is_outcome, 1, covariate_weight),
            "is_covariate_feature": torch.isin(
                torch.arange(count_features(layout)),
                feature_groups(layout)["covariates"],
            ),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)
        # Drawn once, so that a forecast depends neither on the batch nor on the call.
        draws = balanced_draws(n_paths, n_variables * (n_effects + layout.max_horizon))
        draws = draws.unflatten(1, (-1, n_variables))
        self.register_buffer("effect_noise", draws[:, :n_effects].mT.clone())
        self.register_buffer("noise", draws[:, n_effects:].clone())

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """Return what training minimises or, in evaluation mode, what it monitors."""

    def forward(self, **tensors: Tensor) -> Tensor:
        batch = Batch(**tensors)
        return self.loss(open_gaps(start_late(batch)) if self.training else batch)

    def prepare(self, batch: Batch) -> Steps:
        readings, anchors = track(batch, self.change_scales)
        actions = self.actions(batch.treatments, batch.known)
        features = join_features(readings, actions, batch.static[:, None])
        return Steps(readings, anchors, features[:, :-1], actions[:, 1:])

    def after_origin(self, features: Tensor) -> Tensor:
        """Return the features that a rollout has, which may lack the covariates."""
        if self.forecast_covariates:
            return features
        # No real reading has this value in all its features, so it marks the absence.
        return features.masked_fill(self.is_covariate_feature, -1)

    def imitate_rollouts(self, steps: Steps) -> Steps:
        """If rollouts lack covariates, drop them from a random step, half the time."""
        if self.forecast_covariates:
            return steps
        batch, n_steps, _ = steps.features.shape
        cuts = torch.randint(1, 2 * n_steps, (batch, 1, 1))
        known = (torch.arange(n_steps)[:, None] < cuts).to(steps.features.device)
        features = steps.features.where(known, self.after_origin(steps.features))
        return steps._replace(features=features)

    def forecast_all(self, batch: Batch) -> tuple[Steps, Tensor, Change]:
        """Summarise every step of a training batch, and forecast the next."""
        steps = self.imitate_rollouts(self.prepare(batch))
        summary, _ = self.backbone.read(steps.features, steps.actions)
        return steps, summary, self.head(summary, steps.features, steps.actions)

    def moves(self, batch: Batch, steps: Steps) -> Tensor:
        """Return each reading's change since the one before, in typical changes."""
        return (batch.values[:, 1:] - steps.readings.last[:, :-1]) / self.change_scales

    def explain(
        self, batch: Batch, steps: Steps, change: Change
    ) -> tuple[Tensor, Effects, Change]:
        """Score each reading against the changes forecast since the one before.

        Returns the negative log-likelihood of each step and variable, the posterior
        of the effects, and the changes summed over the gap that each step is in.
        """
        terms = torch.cat([torch.stack(change[:2], -1), change.loadings], -1)
        totals = sum_between_readings(
            terms * batch.transitions[..., None, None], steps.anchors
        )
        summed = Change(totals[..., 0], totals[..., 1], totals[..., 2:])
        mean, variance, loadings = (part[:, :-1] for part in summed)
        mask = batch.observed[:, 1:]
        residuals = (self.moves(batch, steps) - mean) * mask
        variance = variance.where(mask, 1)
        link = self.head.link.over(steps.readings.age[:, :-1] + 1)
        effects, nll = infer_effects(
            residuals, loadings, variance, mask, self.cutoffs, link
        )
        return nll * mask, effects, summed

    def step_loss(
        self, batch: Batch, steps: Steps, change: Change, weights: Tensor | None = None
    ) -> Tensor:
        """Return the negative log-likelihood of the readings, for an average step."""
        nll, effects, _ = self.explain(batch, steps, change)
        nll = nll if weights is None else nll * weights[..., None]
        total = (nll.sum(1) + effects.divergence()) @ self.weights
        return total.sum() / batch.transitions.sum().clamp(min=1)

    def remember(self, steps: Steps, origins: Tensor) -> tuple[Tensor, Memory]:
        """Summarise the steps before each origin, keeping what a rollout needs."""
        return self.backbone.read(steps.features, steps.actions, origins)

    def encode(self, **tensors: Tensor) -> State:
        """Reduce histories to their states at the origin, each one's last step."""
        return bridge_gaps(self.summarise, Batch(**tensors), self.layout)

    def summarise(self, batch: Batch) -> State:
        """Do `encode` for histories whose gaps are like those of training."""
        steps = self.prepare(batch)
        origins = batch.lengths - 1
        summary, memory = self.remember(steps, origins)
        change = self.head(summary, steps.features, steps.actions)
        _, effects, summed = self.explain(batch, steps, change)
        at_origin = torch.arange(len(origins), device=origins.device), origins
        readings = Readings(*(part[at_origin][:, None] for part in steps.readings))
        drift, variance, loadings = (part[at_origin][:, None] for part in summed)
        last_action = self.actions(batch.treatments[at_origin], batch.known[at_origin])
        effects = Effects(*(part[:, None] for part in effects))
        own, _ = self.head.link.over(readings.age)((loadings * effects.mean).sum(-1))
        return State(
            memory,
            readings,
            last_action[:, None],
            batch.static[:, None],
            readings.last + (drift + own) * self.change_scales,
            variance,
            loadings,
            effects,
        )

    def branch(self, state: State, n_paths: int) -> State:
        """Repeat a state for several paths."""
        readings = (part.expand(-1, n_paths, -1) for part in state.readings)
        return state._replace(
            readings=Readings(*readings),
            last_action=state.last_action.expand(-1, n_paths, -1),
        )

    def draw(self, state: State, effect_noise: Tensor) -> State:
        """Give each path its own effects from the posterior."""
        shift = (state.effects.root @ effect_noise[..., None])[..., 0]
        level = state.level + (state.loadings * shift).sum(-1) * self.change_scales
        effects = state.effects._replace(mean=state.effects.mean + shift)
        return state._replace(level=level, effects=effects)

    def forecast_step(
        self, features: Tensor, actions: Tensor, memory: Memory, depth: int
    ) -> tuple[Change, Tensor, Memory]:
        """Run the network on one more step of each path."""
        summary, memory = self.backbone.extend(features, actions, memory)
        return self.head(summary, features, actions), summary, memory

    def transition(self, state: State, actions: Tensor) -> tuple[State, Change, Tensor]:
        """Forecast one step, and return the backbone's summary with it."""
        features = join_features(state.readings, state.last_action, state.static)
        features = self.after_origin(features) if state.depth else features
        change, summary, memory = self.forecast_step(
            features[:, :, None], actions[:, :, None], state.memory, state.depth
        )
        mean, variance, loadings = (part.squeeze(2) for part in change)
        if self.head.n_effects:
            own, slope = self.head.link((loadings * state.effects.mean).sum(-1))
            mean, variance = mean + own, variance * slope.square()
            loadings = loadings * slope[..., None]
        state = state._replace(
            memory=memory, last_action=actions, depth=state.depth + 1
        )
        return state, Change(mean, variance, loadings), summary.squeeze(2)

    def observe(self, state: State, change: Tensor) -> State:
        """Apply a change, and measure each variable as often as training did."""
        level = self._moved(state, change)
        due = state.readings.age + 1 >= self.intervals
        readings = state.readings.advance(
            level, due, self.typical_ages, self.change_scales
        )
        return state._replace(level=level, readings=readings)

    def _moved(self, state: State, change: Tensor) -> Tensor:
        # Unbounded, one wild draw could feed back on itself and own the mean.
        return state.level + change.clamp(*self.change_limits) * self.change_scales

    def rollout(self, state: State, treatments: Tensor) -> tuple[Tensor, Tensor]:
        """Follow the noise-free path under each plan, differentiably.

        `treatments` has shape (batch, plans, horizon, treatments). Returns the
        outcomes, and a rough spread for them that treats their noise as adding up.
        """
        levels, variances, variance = [], [], state.variance
        for level, change in self._follow(state, treatments):
            variance = variance + change.variance.detach()
            levels.append(level)
            variances.append(variance)
        std = torch.stack(variances, 2).sqrt() * self.change_scales
        n_outcomes = self.layout.n_outcomes
        return torch.stack(levels, 2)[..., :n_outcomes], std[..., :n_outcomes]

    def doubt(self, state: State, treatments: Tensor) -> Tensor:
        """Return the outcomes, and their variance from unknown effects and from noise.

        Takes plans as `rollout` does, and stacks all three.
        """
        levels, changes = zip(*self._follow(state, treatments), strict=True)
        _, variances, loadings = (
            torch.stack(parts, 2).cumsum(2) for parts in zip(*changes, strict=True)
        )
        unknown = state.effects.variance_of(loadings.flatten(1, 2)).view_as(variances)
        parts = torch.stack([torch.stack(levels, 2), unknown, variances])
        return parts[..., : self.layout.n_outcomes]

    def _follow(
        self, state: State, treatments: Tensor
    ) -> Iterator[tuple[Tensor, Change]]:
        state = self.branch(state, treatments.shape[1])
        for actions in self.actions(treatments).unbind(2):
            state, change, _ = self.transition(state, actions)
            state = self.observe(state, change.mean)
            yield state.level, change

    def simulate(self, state: State, treatments: Tensor) -> tuple[Tensor, Tensor]:
        """Draw paths under one plan each, for treatments (batch, horizon, size).

        Returns each path's expected outcomes given its previous step, and their
        variance, which spares the last step's noise from being sampled. The first
        path has no noise.
        """
        draws, effect_draws = (
            torch.cat([torch.zeros_like(part[:1]), part])
            for part in (self.noise, self.effect_noise)
        )
        state = self.draw(self.branch(state, len(draws)), effect_draws)
        actions = self.actions(treatments)[:, None].expand(-1, len(draws), -1, -1)
        means, variances, pending = [], [], state.variance
        for step in range(treatments.shape[1]):
            state, change, _ = self.transition(state, actions[:, :, step])
            variance, pending = change.variance + pending, torch.zeros_like(pending)
            means.append(self._moved(state, change.mean))
            variances.append(variance * self.change_scales.square())
            noise = variance.sqrt() * draws[:, step]
            state = self.observe(state, change.mean + noise)
        n_outcomes = self.layout.n_outcomes
        return (
            torch.stack(means, 2)[..., :n_outcomes],
            torch.stack(variances, 2)[..., :n_outcomes],
        )

    @torch.inference_mode()
    def forecast(self, state: State, treatments: Tensor) -> tuple[Tensor, ...]:
        """Return the outcomes' mean, deviation and noise-free path, for a plan each."""
        if len(self.noise) == 1:
            mean, std = (
                part[:, 0] for part in self.rollout(state, treatments[:, None])
            )
            path = mean
        else:
            means, variances = self.simulate(state, treatments)
            path, drawn = means[:, 0], means[:, 1:]
            mean = drawn.mean(1)
            std = (drawn.var(1, correction=0) + variances[:, 1:].mean(1)).sqrt()
        # A spread that comes from possible falls must not promise impossible rises.
        steps = torch.arange(1, mean.shape[1] + 1, device=mean.device)[:, None]
        rise = steps * self.change_limits[1] + 2 * state.doubt_of_level()
        ceiling = state.level + rise * self.change_scales
        room = (ceiling[..., : mean.shape[2]] - mean) / 2
        std = std.minimum(room.maximum(self.change_scales[: mean.shape[2]]))
        return mean, std, path


def balanced_draws(n_paths: int, size: int) -> Tensor:
    """Normal draws in opposite pairs, made as nearly uncorrelated as they can be."""
    n_pairs = n_paths // 2
    if not n_pairs:
        return torch.zeros(1, size)
    blocks = torch.linalg.qr(torch.randn(-(-size // n_pairs), n_pairs, n_pairs)).Q
    half = torch.cat(list(blocks), 1)[:, :size] * n_pairs**0.5
    return torch.cat([half, -half, torch.zeros(n_paths % 2, size)])
