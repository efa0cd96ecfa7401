"""An encoder for the first step ahead, and a decoder for the later ones."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ctplan.nn.backbones import Backbone, Memory
from ctplan.nn.balancing import Adversary
from ctplan.nn.dynamics import Dynamics, Steps
from ctplan.nn.head import Change, Head
from ctplan.nn.layout import Batch, Layout


class EncoderDecoder(Dynamics):
    """The encoder is trained first. The decoder then learns on windows of real steps.

    Windows tile each sequence from a random offset, so an epoch passes every step
    through the decoder about once, not once for each origin before it.
    """

    stages: tuple[str, ...] = ("encoder", "decoder")

    def __init__(
        self, layout: Layout, encoder: Backbone, decoder: Backbone, **shared: Any
    ) -> None:
        super().__init__(layout, encoder, **shared)
        self.decoder = decoder
        self.decoder_head = Head(layout, decoder.width, 0, self.head.reads_current)
        self.window = max(layout.max_horizon, 2)

    @abstractmethod
    def hand_over(self, current: Tensor, history: Tensor, origins: Tensor) -> Memory:
        """Start the decoder on each path or window.

        `current` is the encoder's summary at the origin, `history` its summaries of
        all steps, and `origins` broadcasts to (batch, paths).
        """

    def remember(self, steps: Steps, origins: Tensor) -> tuple[Tensor, Memory]:
        summary, memory = super().remember(steps, origins)
        return summary, (memory, summary, origins[:, None])

    def forecast_step(
        self, features: Tensor, actions: Tensor, memory: Memory, depth: int
    ) -> tuple[Change, Tensor, Memory]:
        if depth:
            summary, memory = self.decoder.extend(features, actions, memory)
            return self.decoder_head(summary, features, actions), summary, memory
        memory, history, origins = memory
        change, summary, _ = super().forecast_step(features, actions, memory, depth)
        current = summary[:, :, 0]
        index = origins[..., None].expand_as(current[:, :1])
        history = pad(history, (0, 0, 0, 1)).scatter(1, index, current[:, :1])
        return change, summary, self.hand_over(current, history, origins)

    def forecast_steps(self, steps: Steps) -> tuple[Change, Tensor, Tensor]:
        """Forecast every step as the current stage does.

        Also returns the summaries, and how far each step is past its window's origin.
        """
        features, actions = steps.features, steps.actions
        n_steps = features.shape[1]
        depths = torch.zeros(n_steps, dtype=torch.long, device=features.device)
        decoding = self.stage == "decoder"
        with torch.set_grad_enabled(torch.is_grad_enabled() and not decoding):
            summary, _ = self.backbone.read(features, actions)
            change = self.head(summary, features, actions)
        if not decoding:
            return change, summary, depths

        offset = int(
            torch.randint(max(min(self.window, n_steps - self.window + 1), 1), ())
        )
        origins = torch.arange(offset, n_steps, self.window, device=depths.device)
        depths[offset:] = torch.arange(n_steps - offset) % self.window
        ahead = origins[:, None] + torch.arange(1, self.window, device=depths.device)
        inside, ahead = ahead < n_steps, ahead.clamp(max=n_steps - 1)
        features, actions = self.after_origin(features[:, ahead]), actions[:, ahead]
        memory = self.hand_over(summary[:, origins], summary, origins[None])
        decoded, _ = self.decoder.extend(features, actions, memory)
        later = self.decoder_head(decoded, features, actions)

        def merge(first: Tensor, rest: Tensor) -> Tensor:
            return first.index_copy(1, ahead[inside], rest[:, inside])

        return Change(*map(merge, change, later)), merge(summary, decoded), depths


class BalancedEncoderDecoder(EncoderDecoder):
    """Each half has an adversary of its own."""

    def __init__(
        self,
        layout: Layout,
        encoder: Backbone,
        decoder: Backbone,
        balancing: str,
        balance: float,
        **shared: Any,
    ) -> None:
        super().__init__(layout, encoder, decoder, **shared)
        self.adversaries = torch.nn.ModuleDict(
            {
                s: Adversary(layout, encoder.width, balancing, balance)
                for s in self.stages
            }
        )

    def loss(self, batch: Batch) -> Tensor:
        steps = self.prepare(batch)
        change, summary, depths = self.forecast_steps(steps)
        own = pad((depths > 0) == (self.stage == "decoder"), (1, 0))[:, None]
        adversary, judged = (
            self.adversaries[self.stage],
            batch._replace(known=batch.known & own),
        )
        return self.step_loss(batch, steps, change) + adversary(
            summary, judged, self.progress
        )
