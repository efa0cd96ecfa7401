"""Figures, drawn from plain tables."""

from ctplan.plot._diagnostics import DiagnosticsDisplay
from ctplan.plot._plan import PlanDisplay

__all__ = ["DiagnosticsDisplay", "PlanDisplay"]
