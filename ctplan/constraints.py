"""Limits on a plan. Those on treatments hold exactly in what is returned."""

from ctplan.planning import Bounds, Budget, Corridor, Fixed, Levels, MaxChange

__all__ = ["Bounds", "Budget", "Corridor", "Fixed", "Levels", "MaxChange"]
