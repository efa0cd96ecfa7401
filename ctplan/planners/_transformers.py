"""The baselines built on attention."""

from typing import Any, ClassVar

from sklearn.utils._param_validation import StrOptions

from ctplan.nn.attention import Architecture
from ctplan.nn.ct import CausalTransformer
from ctplan.nn.edct import EDCT
from ctplan.nn.layout import Layout
from ctplan.planners._neural import BaselinePlanner
from ctplan.planners._parameters import planner_class
from ctplan.training import COUNT, NON_NEGATIVE, RATE, Constraints

_PUBLISHED_BALANCE = {"confusion": 0.01, "reversal": 1.0}


@planner_class
class AttentionPlanner(BaselinePlanner):
    """The parameters that CT and EDCT share."""

    _parameter_constraints: ClassVar[Constraints] = {
        **BaselinePlanner._parameter_constraints,
        "balancing": [StrOptions(set(_PUBLISHED_BALANCE))],
        "balance": [NON_NEGATIVE, StrOptions({"auto"})],
        "n_heads": [COUNT],
        "n_blocks": [COUNT],
        "positions": [StrOptions({"relative", "fixed", "absolute"})],
        "max_distance": [COUNT],
        "attention_dropout": [RATE],
    }
    _search_space: ClassVar[Constraints] = {
        **BaselinePlanner._search_space,
        "balance": [0.0, 0.01, 0.1],
        "n_heads": [2, 4],
        "n_blocks": [1, 2],
        "attention_dropout": [0.0, 0.1, 0.2],
    }
    balancing: str = "confusion"
    balance: float | str = "auto"
    n_heads: int = 2
    n_blocks: int = 1
    positions: str = "relative"
    max_distance: int = 15
    attention_dropout: float = 0.0
    hidden_size: int = 24
    averaging: float = 0.99

    @property
    def _settings(self) -> dict[str, Any]:
        if self.hidden_size % self.n_heads:
            raise ValueError(
                f"n_heads must divide hidden_size, got {self.n_heads} and "
                f"{self.hidden_size}. Change one of them."
            )
        architecture = Architecture(
            int(self.hidden_size),
            int(self.n_heads),
            int(self.n_blocks),
            int(self.max_distance),
            self.positions,
            self.dropout,
            self.attention_dropout,
        )
        published = _PUBLISHED_BALANCE[self.balancing]
        return {
            "architecture": architecture,
            "balancing": self.balancing,
            "balance": published if self.balance == "auto" else self.balance,
            **self._corrections,
        }


@planner_class
class CTPlanner(AttentionPlanner):
    """Causal Transformer (Melnychuk et al., ICML 2022).

    Treatments, outcomes and covariates each have a transformer stream, joined by
    cross-attention, and the representation is balanced. See :doc:`/methods/baselines`.

    Parameters
    ----------
    cross_attention : bool, default=True
        Whether the streams attend to each other.
    %(transformer)s

    Attributes
    ----------
    %(neural_attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **AttentionPlanner._parameter_constraints,
        "cross_attention": ["boolean"],
    }
    cross_attention: bool = True

    def _build(self, layout: Layout) -> CausalTransformer:
        return CausalTransformer(
            layout, cross_attention=self.cross_attention, **self._settings
        )


@planner_class
class EDCTPlanner(AttentionPlanner):
    """Encoder-decoder Causal Transformer (Melnychuk et al., ICML 2022).

    CRN's two stages, with a single-stream transformer in each. See
    :doc:`/methods/baselines`.

    Parameters
    ----------
    %(transformer)s

    Attributes
    ----------
    %(neural_attributes)s

    %(example)s
    """

    def _build(self, layout: Layout) -> EDCT:
        return EDCT(layout, **self._settings)
