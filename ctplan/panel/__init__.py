"""Tables in, tensors out, and back."""

from ctplan.panel._encodings import Dose, Options
from ctplan.panel._panel import Panel, check_panel
from ctplan.panel._roles import Roles, suggest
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
    "Dose",
    "Options",
    "Panel",
    "PanelTransformer",
    "Roles",
    "Scale",
    "Sequences",
    "TimeGrid",
    "check_panel",
    "future_table",
    "last_given",
    "read_decided",
    "read_treatments",
    "robust_deviation",
    "suggest",
]
