"""The baselines built on LSTMs."""

from typing import ClassVar

from ctplan.nn.crn import CRN
from ctplan.nn.gnet import GNet
from ctplan.nn.layout import Layout
from ctplan.nn.rmsn import RMSN
from ctplan.panel import Sequences
from ctplan.planners._chunks import as_tensors
from ctplan.planners._neural import BaselinePlanner
from ctplan.planners._parameters import planner_class
from ctplan.training import COUNT, NON_NEGATIVE, Constraints

_RESIDUAL_SEQUENCES = 256


@planner_class
class RMSNPlanner(BaselinePlanner):
    """Recurrent marginal structural network (Lim et al., NeurIPS 2018).

    An LSTM encoder and decoder, trained with stabilised inverse-probability weights
    from two propensity networks. See :doc:`/methods/baselines`.

    Parameters
    ----------
    weighting : bool, default=True
        Whether to weight the loss.
    %(baseline)s

    Attributes
    ----------
    %(neural_attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **BaselinePlanner._parameter_constraints,
        "weighting": ["boolean"],
    }
    _search_space: ClassVar[Constraints] = {
        **BaselinePlanner._search_space,
        "weighting": [True, False],
    }
    weighting: bool = True

    def _build(self, layout: Layout) -> RMSN:
        width = int(self.hidden_size)
        return RMSN(layout, width, self.dropout, self.weighting, **self._corrections)


@planner_class
class CRNPlanner(BaselinePlanner):
    """Counterfactual recurrent network (Bica et al., ICLR 2020).

    An LSTM encoder and decoder whose representations are balanced against the
    treatment by gradient reversal. See :doc:`/methods/baselines`.

    Parameters
    ----------
    balance : float, default=1.0
        The weight of the reversed gradient. 0 turns balancing off.
    %(baseline)s

    Attributes
    ----------
    %(neural_attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **BaselinePlanner._parameter_constraints,
        "balance": [NON_NEGATIVE],
    }
    _search_space: ClassVar[Constraints] = {
        **BaselinePlanner._search_space,
        "balance": [0.0, 0.1, 1.0],
    }
    balance: float = 1.0

    def _build(self, layout: Layout) -> CRN:
        width = int(self.hidden_size)
        return CRN(layout, width, self.dropout, self.balance, **self._corrections)


@planner_class
class GNetPlanner(BaselinePlanner):
    """G-Net (Li et al., ML4H 2021).

    G-computation: an LSTM forecasts all measurements one step ahead, and is simulated
    forward with held-out residuals as its noise. See :doc:`/methods/baselines`.

    Parameters
    ----------
    n_paths : int, default=50
        The number of simulated futures behind a forecast.
    %(baseline)s

    Attributes
    ----------
    %(neural_attributes)s

    %(example)s
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **BaselinePlanner._parameter_constraints,
        "n_paths": [COUNT],
    }
    n_paths: int = 50

    def _build(self, layout: Layout) -> GNet:
        width = int(self.hidden_size)
        return GNet(
            layout, width, self.dropout, n_paths=self.n_paths, **self._corrections
        )

    def _finish(self, held_out: Sequences) -> None:
        tensors = as_tensors(held_out[:_RESIDUAL_SEQUENCES], self._device)
        self.model_.adopt_residuals(**tensors)
