"""A model of usual care: which treatments follow which histories."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from ctplan.nn.head import count_features, join_features
from ctplan.nn.layers import Perceptron, masked_mean
from ctplan.nn.layout import ActionEncoder, Batch, Layout
from ctplan.nn.readings import track

_WIDTH = 32
_RECENT_STEPS = 12
_MIN_CHANCE = 1e-6


class UsualCare(nn.Module):
    """The chance of each treatment, given a history and the treatments since.

    A treatment has a chance at each of its knots: its options, or some doses spread
    over its range. A dose between two knots belongs partly to each.
    """

    change_scales: Tensor
    knots: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.horizon, self.sizes = layout.max_horizon, [len(k) for k in layout.knots]
        self.actions = ActionEncoder(layout)
        n_context = count_features(layout) + layout.n_actions
        n_inputs = n_context + 2 * layout.n_actions + 2
        self.network = Perceptron(n_inputs, _WIDTH, sum(self.sizes), depth=2)
        knots = torch.tensor([knot for knots in layout.knots for knot in knots])
        self.register_buffer("knots", knots, persistent=False)
        scales = torch.tensor(layout.change_scales)
        self.register_buffer("change_scales", scales, persistent=False)

    def forward(self, **tensors: Tensor) -> Tensor:
        """Return the cross-entropy on windows that tile each sequence."""
        batch = Batch(**tensors)
        n_steps = batch.values.shape[1] - 1
        length = 1 + int(torch.randint(min(self.horizon, n_steps), ()))
        origins = torch.arange(
            int(torch.randint(min(length, n_steps - length + 1), ())), n_steps, length
        )
        ahead = origins[:, None] + 1 + torch.arange(length)
        inside, ahead = (
            (ahead <= n_steps).to(self.knots.device),
            ahead.clamp(max=n_steps),
        )
        treatments = batch.treatments[:, ahead]
        known = (batch.known[:, ahead].all(-1) & inside).cummin(-1).values
        logs = self.log_chances(self._contexts(batch)[:, origins], treatments)
        fit = sum(
            (log * share).sum(0)
            for log, share in zip(logs, self._shares(treatments), strict=True)
        )
        return -masked_mean(torch.as_tensor(fit), known)

    def encode(self, **tensors: Tensor) -> Tensor:
        """Describe each history at its origin."""
        batch = Batch(**tensors)
        origins = (batch.lengths - 1)[:, None, None]
        return self._contexts(batch).take_along_dim(origins, 1)[:, 0]

    def log_chances(self, context: Tensor, treatments: Tensor) -> list[Tensor]:
        """Return, for each treatment, a tensor of (knots, batch, plans, horizon)."""
        actions, horizon = self.actions(treatments), treatments.shape[2]
        steps = torch.arange(horizon, device=actions.device)[:, None]
        previous = actions.roll(1, 2) * (steps > 0)
        so_far = previous.cumsum(2) / steps.clamp(min=1)
        clock = torch.cat([steps == 0, steps.log1p()], 1).expand(*actions.shape[:3], -1)
        context = context[:, :, None].expand(*actions.shape[:3], -1)
        logits = self.network(context, previous, so_far, clock).movedim(-1, 0)
        return [part.log_softmax(0) for part in logits.split(self.sizes)]

    def step_surprise(self, context: Tensor, treatments: Tensor) -> Tensor:
        """Say how unusual each step of some plans is: 0 for the likeliest treatment.

        Counting each knot's chance only up to that of the treatment given tells rare
        treatments from those that are merely not the commonest.
        """
        logs, total = self.log_chances(context[:, None], treatments), torch.zeros(())
        for index, (log, share) in enumerate(
            zip(logs, self._shares(treatments), strict=True)
        ):
            own = (log * share).sum(0).exp()
            typical = torch.minimum(log.exp(), own).sum(0).clamp(min=_MIN_CHANCE)
            # Past the last knot, each further quarter of the range counts a nat more.
            knots, given = self.knots.split(self.sizes)[index], treatments[..., index]
            beyond = (given - given.clamp(knots[0], knots[-1])).abs()
            total = total + (4 * beyond - typical.log()).square()
        return total

    def surprise(self, context: Tensor, treatments: Tensor) -> Tensor:
        return self.step_surprise(context, treatments).sum(2)

    def likeliest(self, context: Tensor, horizon: int) -> Tensor:
        return self._unroll(context, horizon, lambda logs, *_: logs.argmax(0))

    def sample(self, context: Tensor, draws: Tensor) -> Tensor:
        """Turn uniform draws of shape (batch, horizon, treatments) into plans."""

        def pick(logs: Tensor, step: int, index: int) -> Tensor:
            return (logs.exp().cumsum(0)[:-1] < draws[:, step, index]).sum(0)

        return self._unroll(context, draws.shape[1], pick)

    def _unroll(
        self, context: Tensor, horizon: int, pick: Callable[[Tensor, int, int], Tensor]
    ) -> Tensor:
        plans = context.new_zeros(len(context), horizon, len(self.sizes))
        for step in range(horizon):
            logs = self.log_chances(context[:, None], plans[:, None, : step + 1])
            for index, knots in enumerate(self.knots.split(self.sizes)):
                plans[:, step, index] = knots[
                    pick(logs[index][:, :, 0, step], step, index)
                ]
        return plans

    def _contexts(self, batch: Batch) -> Tensor:
        """The features of each step, and the mean of the recent treatments."""
        readings, _ = track(batch, self.change_scales)
        actions = self.actions(batch.treatments, batch.known)
        running = actions.cumsum(1)
        earlier = nn.functional.pad(running, (0, 0, _RECENT_STEPS, 0))[
            :, :-_RECENT_STEPS
        ]
        counts = torch.arange(1, actions.shape[1] + 1).clamp(max=_RECENT_STEPS)
        recent = (running - earlier) / counts.to(actions)[:, None]
        return torch.cat(
            [join_features(readings, actions, batch.static[:, None]), recent], -1
        )

    def _shares(self, treatments: Tensor) -> list[Tensor]:
        shares = []
        for given, knots in zip(
            treatments.unbind(-1), self.knots.split(self.sizes), strict=True
        ):
            below = torch.bucketize(
                given.detach().contiguous(), knots[1:-1], right=True
            )
            part = ((given - knots[below]) / knots.diff()[below]).clamp(0, 1)[..., None]
            lower, upper = (one_hot(knot, len(knots)) for knot in (below, below + 1))
            shares.append((lower * (1 - part) + upper * part).movedim(-1, 0))
        return shares
