"""Counterfactual treatment planning with a scikit-learn API."""

from importlib.metadata import version

from ctplan._loading import load
from ctplan.panel import Panel, PanelTransformer
from ctplan.planners import (
    ACTINPlanner,
    CRNPlanner,
    CTPlanner,
    DummyPlanner,
    EDCTPlanner,
    GNetPlanner,
    MSMPlanner,
    RMSNPlanner,
    VCIPPlanner,
)
from ctplan.planning import At, Hold, Plan, Range

__version__ = version("ctplan")
__all__ = [
    "ACTINPlanner",
    "At",
    "CRNPlanner",
    "CTPlanner",
    "DummyPlanner",
    "EDCTPlanner",
    "GNetPlanner",
    "Hold",
    "MSMPlanner",
    "Panel",
    "PanelTransformer",
    "Plan",
    "RMSNPlanner",
    "Range",
    "VCIPPlanner",
    "load",
]
