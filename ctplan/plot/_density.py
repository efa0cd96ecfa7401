"""The figure of an outcome's density under each treatment."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from ctplan.plot._common import get_axes, plain


@dataclass(eq=False, repr=False)
class DensityDisplay:
    """Each arm's density, as curves for one outcome or contours for two.

    Made by the ``plot`` method of :class:`~ctplan.density.InterventionalFlow` and its
    baselines.

    Parameters
    ----------
    densities : pandas.DataFrame
        A column for each arm, indexed by a grid of the outcomes.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure.
    ax_ : matplotlib Axes
        Its Axes.
    """

    densities: pd.DataFrame

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        (self.ax_,) = get_axes(ax, (1, 1), "for both arms", figsize=(6.5, 4.2))
        self.figure_, ax, grid = self.ax_.figure, self.ax_, self.densities.index
        for number, (arm, density) in enumerate(self.densities.items()):
            color, label = f"C{number}", plain(f"{self.densities.columns.name} = {arm}")
            if grid.nlevels == 1:
                values = grid.get_level_values(0)
                ax.plot(values, density, color=color, label=label)
                ax.fill_between(values, density, color=color, alpha=0.15)
                ax.set(ylabel="density")
            else:
                table = density.unstack(0)
                ax.contour(table.columns, table.index, table, 5, colors=color)
                ax.plot([], color=color, label=label)
                ax.set(ylabel=plain(grid.names[1]))
        ax.set(
            xlabel=plain(grid.names[0]), ylim=(0 if grid.nlevels == 1 else None, None)
        )
        ax.legend(frameon=False)
        return self
