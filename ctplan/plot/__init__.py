"""Figures, drawn from plain tables."""

from ctplan.plot._plan import PlanDisplay

__all__ = ["PlanDisplay"]
