"""Counterfactual treatment planning with a scikit-learn API."""

from importlib.metadata import version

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
from ctplan.planning import Plan

__version__ = version("ctplan")
__all__ = [
    "ACTINPlanner",
    "CRNPlanner",
    "CTPlanner",
    "DummyPlanner",
    "EDCTPlanner",
    "GNetPlanner",
    "MSMPlanner",
    "Panel",
    "PanelTransformer",
    "Plan",
    "RMSNPlanner",
    "VCIPPlanner",
]
