"""Tables in, tensors out, and back."""

from ctplan.panel._arms import (
    Arms,
    Covariates,
    check_paired,
    fit_scale,
    pair_rows,
    read_outcomes,
)
from ctplan.panel._encodings import Dose, Options
from ctplan.panel._panel import Panel, check_panel
from ctplan.panel._roles import Roles, select_columns, suggest
from ctplan.panel._scales import Scale, robust_deviation
from ctplan.panel._schedules import (
    future_table,
    last_given,
    read_decided,
    read_treatments,
)
from ctplan.panel._sequences import Sequences
from ctplan.panel._time import TimeGrid
from ctplan.panel._transformer import PanelTransformer

__all__ = [
    "Arms",
    "Covariates",
    "Dose",
    "Options",
    "Panel",
    "PanelTransformer",
    "Roles",
    "Scale",
    "Sequences",
    "TimeGrid",
    "check_paired",
    "check_panel",
    "fit_scale",
    "future_table",
    "last_given",
    "pair_rows",
    "read_decided",
    "read_outcomes",
    "read_treatments",
    "robust_deviation",
    "select_columns",
    "suggest",
]
