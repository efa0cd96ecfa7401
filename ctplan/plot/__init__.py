"""Figures, drawn from plain tables."""

from ctplan.plot._bounds import BoundsDisplay
from ctplan.plot._density import DensityDisplay
from ctplan.plot._diagnostics import DiagnosticsDisplay
from ctplan.plot._plan import PlanDisplay

__all__ = ["BoundsDisplay", "DensityDisplay", "DiagnosticsDisplay", "PlanDisplay"]
