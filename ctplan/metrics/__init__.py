"""Metrics, and the windows and candidates that they are measured on."""

from ctplan.metrics._candidates import paper_candidates, usual_care_candidates
from ctplan.metrics._diagnostics import Diagnostics, tabulate_diagnostics
from ctplan.metrics._factual import FactualWindows, factual_windows
from ctplan.metrics._replanning import Replanned, replan
from ctplan.metrics._scorers import (
    make_grp_scorer,
    make_rcs_scorer,
    make_target_distance_scorer,
)
from ctplan.metrics._scores import (
    forecast_skill,
    grp_score,
    rcs_score,
    target_distance,
)
from ctplan.metrics._windows import Windows, draw_windows

__all__ = [
    "Diagnostics",
    "FactualWindows",
    "Replanned",
    "Windows",
    "draw_windows",
    "factual_windows",
    "forecast_skill",
    "grp_score",
    "make_grp_scorer",
    "make_rcs_scorer",
    "make_target_distance_scorer",
    "paper_candidates",
    "rcs_score",
    "replan",
    "tabulate_diagnostics",
    "target_distance",
    "usual_care_candidates",
]
