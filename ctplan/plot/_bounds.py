"""The figure of counterfactual bounds."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from matplotlib import colormaps

from ctplan.plot._common import get_axes, plain


@dataclass(eq=False, repr=False)
class BoundsDisplay:
    """A band for each curvature weight, and the two BGM curves.

    Made by :meth:`ctplan.bounds.APID.plot`.

    Parameters
    ----------
    bounds : pandas.DataFrame
        The result of :meth:`~ctplan.bounds.APID.predict_bounds`.
    factual, counterfactual : str
        What the two axes show.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
        The figure.
    ax_ : matplotlib Axes
        Its Axes.
    """

    bounds: pd.DataFrame
    factual: str
    counterfactual: str

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        (self.ax_,) = get_axes(ax, (1, 1), "for all bounds", figsize=(6.5, 4.6))
        self.figure_, ax = self.ax_.figure, self.ax_
        bands = self.bounds.sort_values("y").groupby("curvature_weight")
        for number, (weight, band) in enumerate(bands):
            shade = colormaps["Blues"](0.15 + 0.45 * (number + 1) / len(bands))
            ax.fill_between(
                band["y"],
                band["low"],
                band["high"],
                color=shade,
                label=f"weight {weight:g}",
            )
        for name, style in (("same_direction", "-"), ("opposite_direction", "--")):
            label = f"BGM, {name.replace('_', ' ')}"
            ax.plot(band["y"], band[name], style, color="k", label=label)
        ax.set(
            xlabel=plain(f"{self.factual}, as seen"),
            ylabel=plain(f"expected {self.counterfactual}"),
        )
        ax.legend(
            frameon=False,
            ncols=3,
            fontsize="small",
            loc="upper center",
            bbox_to_anchor=(0.5, -0.15),
        )
        return self
