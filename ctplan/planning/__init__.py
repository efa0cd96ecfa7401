"""Targets, the search over treatments, and the resulting plan."""

from ctplan.planning._intervals import interval_offsets
from ctplan.planning._objectives import Forecaster, Miss
from ctplan.planning._plan import Plan
from ctplan.planning._search import Loss, descend, plan_by_forecast, search_options
from ctplan.planning._targets import read_target
from ctplan.planning._usual import cohort_care, usual_care

__all__ = [
    "Forecaster",
    "Loss",
    "Miss",
    "Plan",
    "cohort_care",
    "descend",
    "interval_offsets",
    "plan_by_forecast",
    "read_target",
    "search_options",
    "usual_care",
]
