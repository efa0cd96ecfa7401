"""Counterfactual recurrent network (Bica et al., ICLR 2020)."""

from typing import Any

from torch import Tensor

from ctplan.nn.backbones import Memory, Recurrent, representation
from ctplan.nn.encoder_decoder import BalancedEncoderDecoder
from ctplan.nn.head import count_features
from ctplan.nn.layout import Layout


class CRN(BalancedEncoderDecoder):
    """Two LSTMs whose representations are balanced by gradient reversal."""

    def __init__(
        self, layout: Layout, width: int, dropout: float, balance: float, **shared: Any
    ) -> None:
        encoder, decoder = (
            Recurrent(count_features(layout), width, 0, representation(width, dropout))
            for _ in range(2)
        )
        super().__init__(layout, encoder, decoder, "reversal", balance, **shared)

    def hand_over(self, current: Tensor, history: Tensor, origins: Tensor) -> Memory:
        return current, current
