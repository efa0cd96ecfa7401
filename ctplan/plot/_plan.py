"""The figure of one subject's plan."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

_PAST, _FUTURE, _TARGET = "0.35", "C0", "C3"


@dataclass(eq=False)
class PlanDisplay:
    """A subject's history, target, forecast and treatments.

    Made by :meth:`ctplan.Plan.plot`. The tables are indexed by time.

    Parameters
    ----------
    measured, given : pandas.DataFrame
        The outcomes and the treatments so far.
    planned, forecast : pandas.DataFrame
        The treatments to come, and the outcomes with their intervals.
    target : pandas.Series
        The targets, by outcome.
    title : str
        Names the subject.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        One for each outcome and then each treatment.
    """

    measured: pd.DataFrame
    given: pd.DataFrame
    planned: pd.DataFrame
    forecast: pd.DataFrame
    target: pd.Series
    title: str

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on `ax`, one Axes for each outcome and treatment, or a new figure."""
        heights = [2.6] * self.measured.shape[1] + [1.1] * self.planned.shape[1]
        if ax is None:
            _, ax = plt.subplots(
                len(heights),
                sharex=True,
                figsize=(7.5, sum(heights) + 0.6),
                height_ratios=heights,
                layout="constrained",
            )
        self.axes_ = np.ravel(ax)
        if len(self.axes_) != len(heights):
            raise ValueError(
                f"ax must hold {len(heights)} Axes, one for each outcome and "
                f"treatment, got {len(self.axes_)}."
            )
        self.figure_ = self.axes_[0].figure
        for axes, name in zip(self.axes_, [*self.measured, *self.planned], strict=True):
            draw = self._draw_outcome if name in self.measured else self._draw_treatment
            draw(axes, name)
            axes.set_ylabel(_plain(name))
            axes.spines[["top", "right"]].set_visible(False)
        self.axes_[0].set_title(_plain(self.title), loc="left")
        self.axes_[0].legend(frameon=False)
        self.axes_[-1].set_xlabel(_plain(self.measured.index.name))
        return self

    def _draw_outcome(self, ax: Axes, name: Hashable) -> None:
        past, ahead = self.measured[name].dropna(), _times(self.forecast)
        low, high = self.forecast[f"{name}_low"], self.forecast[f"{name}_high"]
        ax.plot(_times(past), past, ".-", color=_PAST, label="measured")
        ax.plot(ahead, self.forecast[name], ".-", color=_FUTURE, label="forecast")
        ax.fill_between(ahead, low, high, color=_FUTURE, alpha=0.25, label="interval")
        if name in self.target:
            goal = [self.target[name]]
            ax.plot(ahead[-1:], goal, "x", color=_TARGET, ms=9, mew=2, label="target")

    def _draw_treatment(self, ax: Axes, name: Hashable) -> None:
        is_numeric = pd.api.types.is_numeric_dtype(self.planned[name])
        for table, color in ((self.given, _PAST), (self.planned, _FUTURE)):
            column = table[name].dropna()
            values = pd.to_numeric(column) if is_numeric else column.map(_plain)
            ax.plot(_times(column), values.tolist(), ".-", color=color, ds="steps-mid")


def _plain(text: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def _times(table: pd.DataFrame | pd.Series) -> pd.Index:
    times = table.index
    if isinstance(times, pd.PeriodIndex):
        return times.to_timestamp()
    return times / pd.Timedelta(hours=1) if times.dtype.kind == "m" else times
