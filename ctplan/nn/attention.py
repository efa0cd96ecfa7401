"""Causal attention with relative positions, and cached keys and values.

Sequences have shape (batch, paths, steps, width). All paths share one cached history.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ctplan.nn.backbones import Backbone, Memory, representation

Pairs = dict[nn.Module, Tensor]
"""Keys and values by layer, of shape (2, batch, [paths,] heads, steps, size)."""


class Architecture(NamedTuple):
    width: int
    n_heads: int
    n_blocks: int
    max_distance: int
    positions: str
    dropout: float
    attention_dropout: float


class Cache(NamedTuple):
    """The history's keys and values, and those that each path has added since."""

    lengths: Tensor
    """The number of history steps, broadcasting to (batch, paths)."""
    n_padded: int
    shared: Pairs
    n_own: int
    own: Pairs


@dataclass
class View:
    """What the queries of one pass can see, and what the pass leaves to cache."""

    distances: Tensor
    blocked: Tensor
    key_table: Tensor | None
    value_table: Tensor | None
    shared: Pairs
    own: Pairs = field(default_factory=dict)


class Positions(nn.Module):
    """Position codes: relative and learned, relative and fixed, or absolute."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.max_distance = architecture.max_distance
        self.absolute = architecture.positions == "absolute"
        size = architecture.width // architecture.n_heads
        tables = torch.randn(2, self.max_distance + 1, size)
        if architecture.positions == "relative":
            self.tables = nn.Parameter(tables)
        else:
            fixed = sinusoids(torch.arange(self.max_distance + 1), size)
            self.register_buffer("tables", fixed.expand_as(tables).clone())

    def view(self, cache: Cache, n_steps: int, sees_itself: bool = True) -> View:
        """Lay out new steps against the history and, perhaps, their own path."""
        device, lengths = cache.lengths.device, cache.lengths[..., None, None]
        queries = cache.n_own + torch.arange(n_steps, device=device)[:, None]
        past = torch.arange(cache.n_padded, device=device)
        distances = (lengths + queries - past).where(past < lengths, -1)
        if sees_itself:
            own = queries - torch.arange(cache.n_own + n_steps, device=device)
            distances = torch.cat(
                [distances, own.expand(*lengths.shape[:2], -1, -1)], -1
            )
        distances = distances[:, :, None]
        keys, values = (None, None) if self.absolute else self.tables
        blocked = torch.where(distances < 0, -torch.inf, 0.0)
        distances = distances.clamp(0, self.max_distance)
        return View(distances, blocked, keys, values, cache.shared, dict(cache.own))

    def forward(self, embedded: Tensor, cache: Cache) -> Tensor:
        if not self.absolute:
            return embedded
        steps = cache.n_own + torch.arange(embedded.shape[2], device=embedded.device)
        return embedded + sinusoids(
            cache.lengths[..., None] + steps, embedded.shape[-1]
        )


class Attention(nn.Module):
    """Multi-head attention with its residual connection and layer norm."""

    def __init__(self, architecture: Architecture, projected: bool = False) -> None:
        super().__init__()
        width, self.n_heads = architecture.width, architecture.n_heads
        self.query, self.key_value = (
            nn.Linear(width, width),
            nn.Linear(width, 2 * width),
        )
        self.output = nn.Linear(width, width) if projected else nn.Identity()
        self.dropout = nn.Dropout(architecture.attention_dropout)
        self.norm = nn.LayerNorm(width)

    def pairs(self, source: Tensor) -> Tensor:
        """Return the keys and values of a sequence."""
        pairs = self.key_value(source).unflatten(-1, (2, self.n_heads, -1))
        return pairs.movedim(-3, 0).transpose(-2, -3).contiguous()

    def forward(self, inputs: Tensor, source: Tensor | None, view: View) -> Tensor:
        """Attend to the cached history and, if there is one, to `source`."""
        query = self.query(inputs).unflatten(-1, (self.n_heads, -1)).transpose(2, 3)
        query = query * query.shape[-1] ** -0.5
        # Without a path axis, the history is never copied for each path.
        blocks = [("bhkd", view.shared[self])] if self in view.shared else []
        if source is not None:
            pairs = self.pairs(source)
            if self in view.own:
                pairs = torch.cat([view.own[self], pairs], -2)
            view.own[self] = pairs
            blocks.append(("bphkd", pairs))

        parts = [
            torch.einsum(f"bphqd,{axes}->bphqk", query, p[0]) for axes, p in blocks
        ]
        scores = (torch.cat(parts, -1) if len(parts) > 1 else parts[0]) + view.blocked
        distances = view.distances.expand_as(scores)
        if view.key_table is not None:
            scores = scores + (query @ view.key_table.T).gather(-1, distances)
        weights = self.dropout(scores.softmax(-1))
        shares = weights.split([part.shape[-1] for part in parts], -1)
        mixed = torch.zeros_like(query)
        for share, (axes, pairs) in zip(shares, blocks, strict=True):
            mixed = mixed + torch.einsum(f"bphqk,{axes}->bphqd", share, pairs[1])
        if view.value_table is not None:
            totals = weights.new_zeros(*weights.shape[:-1], len(view.value_table))
            mixed = (
                mixed + totals.scatter_add(-1, distances, weights) @ view.value_table
            )
        return self.norm(inputs + self.output(mixed.transpose(2, 3).flatten(-2)))


class FeedForward(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, dropout = architecture.width, architecture.dropout
        self.layers = nn.Sequential(
            nn.Linear(width, 4 * width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(4 * width, width),
            nn.Dropout(dropout),
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.norm(inputs + self.layers(inputs))


class Transformer(Backbone):
    """The caching around a stack of attention blocks."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.width = architecture.width
        self.positions = Positions(architecture)
        self.output = representation(architecture.width, architecture.dropout)

    @abstractmethod
    def run_blocks(self, features: Tensor, cache: Cache, view: View) -> Tensor: ...

    def read(
        self, features: Tensor, actions: Tensor, lengths: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        start = Cache(features.new_zeros(1, 1).long(), 0, {}, 0, {})
        summary, cache = self.extend(features[:, None], actions, start)
        if lengths is None:
            return summary[:, 0], None
        shared = {layer: pairs[:, :, 0] for layer, pairs in cache.own.items()}
        return summary[:, 0], Cache(lengths[:, None], cache.n_own, shared, 0, {})

    def extend(
        self, features: Tensor, actions: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        n_steps = features.shape[2]
        view = self.positions.view(memory, n_steps)
        summary = self.output(self.run_blocks(features, memory, view))
        return summary, memory._replace(n_own=memory.n_own + n_steps, own=view.own)


def sinusoids(positions: Tensor, size: int) -> Tensor:
    index = torch.arange(size, device=positions.device)
    angles = positions[..., None] / 10_000 ** (index // 2 * 2 / size)
    return (angles + index % 2 * torch.pi / 2).sin()
