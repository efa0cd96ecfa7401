"""The estimators."""

from ctplan.planners._base import BasePlanner
from ctplan.planners._dummy import DummyPlanner
from ctplan.planners._vcip import VCIPPlanner

__all__ = ["BasePlanner", "DummyPlanner", "VCIPPlanner"]
