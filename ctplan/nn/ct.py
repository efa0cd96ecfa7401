"""Causal Transformer (Melnychuk et al., ICML 2022)."""

from typing import Any

import torch
from torch import Tensor, nn

from ctplan.nn.attention import (
    Architecture,
    Attention,
    Cache,
    FeedForward,
    Transformer,
    View,
)
from ctplan.nn.balancing import Adversary
from ctplan.nn.dynamics import Dynamics
from ctplan.nn.head import feature_groups
from ctplan.nn.layout import Batch, Layout


class Embedding(nn.Module):
    """A linear map of some of the features."""

    columns: Tensor

    def __init__(self, columns: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("columns", columns, persistent=False)
        self.linear = nn.Linear(len(columns), width)

    def forward(self, features: Tensor) -> Tensor:
        return self.linear(features[..., self.columns])


class StreamLayer(nn.Module):
    """One stream's part of a block: its own past, the others', then feed-forward."""

    def __init__(self, architecture: Architecture, others: list[str]) -> None:
        super().__init__()
        self.own = Attention(architecture)
        self.cross = nn.ModuleDict({name: Attention(architecture) for name in others})
        self.feed_forward = FeedForward(architecture)

    def forward(
        self, name: str, streams: dict[str, Tensor], static: Tensor | float, view: View
    ) -> Tensor:
        hidden = self.own(streams[name], streams[name], view)
        parts = [
            layer(hidden, streams[other], view) for other, layer in self.cross.items()
        ]
        return self.feed_forward(static + sum(parts or [hidden]))


class Streams(Transformer):
    """Separate streams for treatments, outcomes and covariates."""

    def __init__(
        self, layout: Layout, architecture: Architecture, cross_attention: bool
    ) -> None:
        super().__init__(architecture)
        groups = {k: v for k, v in feature_groups(layout).items() if len(v)}
        self.embeddings = nn.ModuleDict(
            {name: Embedding(columns, self.width) for name, columns in groups.items()}
        )
        names = [name for name in groups if name != "static"]
        others = {a: [b for b in names if cross_attention and b != a] for a in names}
        self.blocks = nn.ModuleList(
            nn.ModuleDict(
                {name: StreamLayer(architecture, others[name]) for name in names}
            )
            for _ in range(architecture.n_blocks)
        )

    def run_blocks(self, features: Tensor, cache: Cache, view: View) -> Tensor:
        streams = {name: embed(features) for name, embed in self.embeddings.items()}
        static = streams.pop("static", 0.0)
        streams = {name: self.positions(part, cache) for name, part in streams.items()}
        for block in self.blocks:
            streams = {
                name: layer(name, streams, static, view)
                for name, layer in block.named_children()
            }
        return torch.stack(list(streams.values())).mean(0)


class CausalTransformer(Dynamics):
    """One network for every horizon, with a balanced representation."""

    def __init__(
        self,
        layout: Layout,
        architecture: Architecture,
        cross_attention: bool,
        balancing: str,
        balance: float,
        **shared: Any,
    ) -> None:
        super().__init__(
            layout, Streams(layout, architecture, cross_attention), **shared
        )
        self.adversary = Adversary(layout, architecture.width, balancing, balance)

    def loss(self, batch: Batch) -> Tensor:
        steps, summary, change = self.forecast_all(batch)
        balancing = self.adversary(summary, batch, self.progress)
        return self.step_loss(batch, steps, change) + balancing
