"""The estimators."""

from ctplan.planners._actin import ACTINPlanner
from ctplan.planners._base import BasePlanner
from ctplan.planners._dummy import DummyPlanner
from ctplan.planners._msm import MSMPlanner
from ctplan.planners._recurrent import CRNPlanner, GNetPlanner, RMSNPlanner
from ctplan.planners._transformers import CTPlanner, EDCTPlanner
from ctplan.planners._vcip import VCIPPlanner

__all__ = [
    "ACTINPlanner",
    "BasePlanner",
    "CRNPlanner",
    "CTPlanner",
    "DummyPlanner",
    "EDCTPlanner",
    "GNetPlanner",
    "MSMPlanner",
    "RMSNPlanner",
    "VCIPPlanner",
]
