"""Counterfactual treatment planning with a scikit-learn API."""

from importlib.metadata import version

from ctplan.panel import Panel, PanelTransformer
from ctplan.planners import DummyPlanner, VCIPPlanner
from ctplan.planning import Plan

__version__ = version("ctplan")
__all__ = ["DummyPlanner", "Panel", "PanelTransformer", "Plan", "VCIPPlanner"]
