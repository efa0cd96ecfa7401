"""Encoder-decoder Causal Transformer (Melnychuk et al., ICML 2022)."""

from typing import Any, cast

from torch import Tensor, nn

from ctplan.nn.attention import (
    Architecture,
    Attention,
    Cache,
    FeedForward,
    Positions,
    Transformer,
    View,
)
from ctplan.nn.backbones import Memory
from ctplan.nn.encoder_decoder import BalancedEncoderDecoder
from ctplan.nn.head import count_features
from ctplan.nn.layout import Layout


class Encoder(Transformer):
    """A single stream over all features."""

    def __init__(self, layout: Layout, architecture: Architecture) -> None:
        super().__init__(architecture)
        blocks = range(architecture.n_blocks)
        self.embedding = nn.Linear(count_features(layout), self.width)
        self.own = nn.ModuleList(
            Attention(architecture, projected=True) for _ in blocks
        )
        self.feed_forward = nn.ModuleList(FeedForward(architecture) for _ in blocks)

    def run_blocks(self, features: Tensor, cache: Cache, view: View) -> Tensor:
        hidden = self.positions(self.embedding(features), cache)
        for own, feed_forward in zip(self.own, self.feed_forward, strict=True):
            hidden = feed_forward(own(hidden, hidden, view))
        return hidden


class Decoder(Encoder):
    """Attends to its own steps, then to the encoder's representations.

    Distances to those are counted in real steps, through the origin.
    """

    def __init__(self, layout: Layout, architecture: Architecture) -> None:
        super().__init__(layout, architecture)
        self.cross_positions = Positions(architecture)
        self.cross = nn.ModuleList(Attention(architecture) for _ in self.own)

    def start(self, history: Tensor, origins: Tensor) -> Cache:
        shared = {layer: cast(Attention, layer).pairs(history) for layer in self.cross}
        return Cache(origins + 1, 0, shared, 0, {})

    def run_blocks(self, features: Tensor, cache: Cache, view: View) -> Tensor:
        history = cache._replace(n_padded=cache.shared[self.cross[0]].shape[-2])
        back = self.cross_positions.view(history, features.shape[2], sees_itself=False)
        hidden = self.positions(self.embedding(features), cache)
        for own, cross, feed_forward in zip(
            self.own, self.cross, self.feed_forward, strict=True
        ):
            hidden = feed_forward(cross(own(hidden, hidden, view), None, back))
        return hidden


class EDCT(BalancedEncoderDecoder):
    """CRN's two stages, with transformers in place of the LSTMs."""

    decoder: Decoder

    def __init__(
        self, layout: Layout, architecture: Architecture, **shared: Any
    ) -> None:
        encoder, decoder = Encoder(layout, architecture), Decoder(layout, architecture)
        super().__init__(layout, encoder, decoder, **shared)

    def hand_over(self, current: Tensor, history: Tensor, origins: Tensor) -> Memory:
        return self.decoder.start(history, origins)
