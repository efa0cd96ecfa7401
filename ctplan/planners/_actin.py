"""The ACTIN baseline."""

from typing import ClassVar

from ctplan.nn.actin import ACTIN
from ctplan.nn.layout import Layout
from ctplan.planners._neural import BaselinePlanner
from ctplan.planners._parameters import planner_class
from ctplan.training import NON_NEGATIVE, Constraints


@planner_class
class ACTINPlanner(BaselinePlanner):
    """ACTIN, the dual-module framework of Wang et al. (ICML 2024).

    One temporal convolutional network gives a representation, balanced against a
    discriminator of (history, treatment) pairs, and a second integrates those pairs
    over time. See :doc:`/methods/baselines`.

    Parameters
    ----------
    balance : float, default=0.01
        The weight of the discriminator's error. 0 turns balancing off.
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
        "balance": [0.0, 0.01, 0.1],
    }
    balance: float = 0.01
    hidden_size: int = 24

    def _build(self, layout: Layout) -> ACTIN:
        width = int(self.hidden_size)
        return ACTIN(layout, width, self.dropout, self.balance, **self._corrections)
