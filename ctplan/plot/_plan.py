"""The figure of one subject's plan, alone or beside others."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from ctplan.plot._common import get_axes, plain

_PAST, _TARGET = "0.35", "crimson"
# Over a wider ratio of values, a linear axis would flatten the plan.
_LINEAR_RATIO = 20


@dataclass(eq=False, repr=False)
class PlanDisplay:
    """A subject's history, target, forecasts and treatments.

    Made by :meth:`ctplan.Plan.plot`. The tables are indexed by time. A positive
    outcome that varies more than twentyfold gets a logarithmic axis.

    Parameters
    ----------
    measured, given : pandas.DataFrame
        The outcomes and the treatments so far.
    plans : list of tuple
        Each plan's label, its treatments, and its forecast with intervals.
    target, corridor : pandas.DataFrame
        Limits on the outcomes, in ``_low`` and ``_high`` columns.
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
    plans: Sequence[tuple[str, pd.DataFrame, pd.DataFrame]]
    target: pd.DataFrame
    corridor: pd.DataFrame
    title: str

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on `ax`, one Axes for each outcome and treatment, or a new figure."""
        heights = [2.6] * self.measured.shape[1] + [1.1] * self.given.shape[1]
        self.axes_ = get_axes(
            ax,
            (len(heights), 1),
            "one for each outcome and treatment",
            sharex=True,
            figsize=(8.5, sum(heights) + 0.6),
            height_ratios=heights,
        )
        first, last, times = self.axes_[0], self.axes_[-1], self.measured.index
        self.figure_ = first.figure
        for axes, name in zip(self.axes_, [*self.measured, *self.given], strict=True):
            draw = self._draw_outcome if name in self.measured else self._draw_treatment
            draw(axes, name)
            axes.set_ylabel(plain(name))
        first.set_title(plain(self.title), loc="left")
        first.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        last.set_xlabel(plain(times.name) + " (hours)" * (times.dtype.kind == "m"))
        if _times(self.measured).dtype.kind == "M":
            locator, zone = last.xaxis.get_major_locator(), getattr(times, "tz", None)
            last.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=zone))
        return self

    def _draw_outcome(self, ax: Axes, name: Hashable) -> None:
        past, ends = self.measured[name].dropna(), [f"{name}_low", f"{name}_high"]
        parts = [past, self.target[ends], self.corridor[ends]]
        parts += [forecast[ends] for *_, forecast in self.plans]
        shown = np.concatenate([np.ravel(part) for part in parts])
        shown = shown[np.isfinite(shown)]
        if 0 < _LINEAR_RATIO * shown.min() < shown.max():
            ax.set_yscale("log")
        ax.plot(_times(past), past, ".-", color=_PAST, label="measured")
        for number, (label, _, forecast) in enumerate(self.plans):
            ahead, color = _times(forecast), f"C{number}"
            ax.plot(ahead, forecast[name], ".-", color=color, label=plain(label))
            low, high = forecast[ends].to_numpy().T
            ax.fill_between(
                ahead, low, high, color=color, alpha=0.2, lw=len(ahead) == 1
            )

        if not (corridor := self.corridor[ends].dropna()).empty:
            limits = corridor.where(np.isfinite(corridor))
            lines = ax.plot(_times(corridor), limits, "_--", color=_TARGET, lw=1)
            lines[0].set_label("corridor")
        if not (target := self.target[ends].dropna()).empty:
            (low, high), times = target.to_numpy().T, _times(target)
            is_point, label = low == high, "target"
            if is_point.any():
                style: Any = {"color": _TARGET, "ms": 9, "mew": 2, "label": label}
                ax.plot(times[is_point], low[is_point], "x", **style)
                label = "target range"
            if not is_point.all():
                # An open side runs to the edge of the plot.
                limits = np.r_[low, high]
                edges = np.r_[ax.get_ylim(), limits[np.isfinite(limits)]]
                low, high = np.clip([low, high], edges.min(), edges.max())[:, ~is_point]
                style = {"color": _TARGET, "lw": 6, "alpha": 0.35, "label": label}
                ax.vlines(times[~is_point], low, high, **style)

    def _draw_treatment(self, ax: Axes, name: Hashable) -> None:
        is_numeric = pd.api.types.is_numeric_dtype(self.plans[0][1][name])
        planned = [(plan[1], f"C{number}") for number, plan in enumerate(self.plans)]
        for table, color in [(self.given, _PAST), *planned]:
            column = table[name].dropna()
            values = pd.to_numeric(column) if is_numeric else column.map(plain)
            ax.plot(_times(column), values.tolist(), ".-", color=color, ds="steps-mid")


def _times(table: pd.DataFrame | pd.Series) -> pd.Index:
    times = table.index
    if isinstance(times, pd.PeriodIndex):
        return times.to_timestamp()
    return times / pd.Timedelta(hours=1) if times.dtype.kind == "m" else times
