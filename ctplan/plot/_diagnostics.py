"""The figure of a planner's checks on real records."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ctplan.plot._common import get_axes, plain


@dataclass(eq=False, repr=False)
class DiagnosticsDisplay:
    """Forecast error, interval coverage, natural course and overlap.

    Made by :meth:`ctplan.metrics.Diagnostics.plot`.

    Parameters
    ----------
    backtest, coverage, natural_course, overlap : pandas.DataFrame
        The tables of :class:`~ctplan.metrics.Diagnostics`.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        One for each table.
    """

    backtest: pd.DataFrame
    coverage: pd.DataFrame
    natural_course: pd.DataFrame
    overlap: pd.DataFrame

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on `ax`, which holds four Axes, or on a new figure."""
        self.axes_ = get_axes(ax, (2, 2), "one for each table", figsize=(9.5, 7))
        self.figure_ = self.axes_[0].figure
        errors, coverage, course, overlap = self.axes_
        _compare(
            errors, self.backtest, {"rmse": "planner", "rmse_no_change": "no change"}
        )
        errors.set(title="Backtest", ylabel="root mean square error", ylim=(0, None))
        _compare(coverage, self.coverage, {"covered": "covered", "stated": "stated"})
        coverage.set(title="Interval coverage", ylabel="share of outcomes", ylim=(0, 1))
        _compare(
            course,
            self.natural_course,
            {"simulated": "simulated", "observed": "observed"},
        )
        course.set(title="Natural course", ylabel="mean outcome")
        for ax in self.axes_[:3]:
            ax.set_xlabel("steps ahead")
            ax.xaxis.set_major_locator(MaxNLocator(integer=True))

        labels = [
            plain(
                f"{name} = {level:.3g}"
                if isinstance(level, float)
                else f"{name} = {level}"
            )
            for name, level in self.overlap.index
        ]
        treatments, _ = pd.factorize(self.overlap.index.get_level_values(0))
        colors = [f"C{number}" for number in treatments]
        overlap.barh(range(len(labels)), self.overlap["plausible"], color=colors)
        overlap.set_yticks(range(len(labels)), labels, fontsize="x-small")
        overlap.set(title="Overlap", xlabel="share of histories where it is plausible")
        overlap.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
        return self


def _compare(ax: Axes, table: pd.DataFrame, labels: dict[str, str]) -> None:
    """Draw two columns for each outcome, the second one dashed."""
    outcomes = table.index.unique(0)
    for number, name in enumerate(outcomes):
        for (column, label), style in zip(labels.items(), (".-", "--"), strict=True):
            text = f"{name}, {label}" if len(outcomes) > 1 else label
            ax.plot(
                table.loc[name][column], style, color=f"C{number}", label=plain(text)
            )
    ax.legend(frameon=False)
