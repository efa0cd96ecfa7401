"""Targets, constraints, the search over treatments, and the resulting plan."""

from ctplan.planning._calibration import Calibration
from ctplan.planning._choices import Loss, in_parts
from ctplan.planning._constraints import (
    Bounds,
    Budget,
    Corridor,
    Fixed,
    Levels,
    MaxChange,
)
from ctplan.planning._objectives import Forecaster, Objective, Problem
from ctplan.planning._plan import Plan
from ctplan.planning._report import Floor, Forecast, check_outcome_names, report
from ctplan.planning._request import NO_TARGET, Request
from ctplan.planning._search import descend, plan_by_forecast
from ctplan.planning._targets import At, Hold, Range, read_target
from ctplan.planning._usual import cohort_care, usual_care

__all__ = [
    "NO_TARGET",
    "At",
    "Bounds",
    "Budget",
    "Calibration",
    "Corridor",
    "Fixed",
    "Floor",
    "Forecast",
    "Forecaster",
    "Hold",
    "Levels",
    "Loss",
    "MaxChange",
    "Objective",
    "Plan",
    "Problem",
    "Range",
    "Request",
    "check_outcome_names",
    "cohort_care",
    "descend",
    "in_parts",
    "plan_by_forecast",
    "read_target",
    "report",
    "usual_care",
]
