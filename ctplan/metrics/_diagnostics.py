"""Evidence about a planner that needs no simulator."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ctplan.plot import DiagnosticsDisplay


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics:
    """A planner's checks on held-out records, from its ``diagnose`` method.

    None of them can reveal a confounder that was not recorded.

    Attributes
    ----------
    backtest : pandas.DataFrame
        By outcome and horizon: the number of ``windows``, the ``rmse`` of forecasts
        under the treatments really given, ``rmse_no_change``, and the ``skill``.
    coverage : pandas.DataFrame
        By outcome and horizon: the share ``covered`` by the intervals, the share
        ``stated``, and their median ``width``.
    natural_course : pandas.DataFrame
        By outcome and horizon: the mean ``observed``, and the mean ``simulated`` from
        the same histories under treatments drawn from the model of usual care.
    overlap : pandas.DataFrame
        By treatment and level: its ``mean_chance`` as the next treatment, and the
        share of histories for which it is ``plausible``, with a chance of 1% or more.

    Examples
    --------
    >>> from ctplan import DummyPlanner
    >>> from ctplan.datasets import FeedbackSimulator
    >>> simulator = FeedbackSimulator(random_state=0)
    >>> planner = DummyPlanner(random_state=0).fit(simulator.sample(20))
    >>> checks = planner.diagnose(simulator.sample(20))
    >>> bool(checks.backtest["skill"].abs().max() < 1e-4)
    True
    """

    backtest: pd.DataFrame
    coverage: pd.DataFrame
    natural_course: pd.DataFrame
    overlap: pd.DataFrame

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}\n{table!r}" for name, table in vars(self).items())

    def _repr_html_(self) -> str:
        tables = vars(self).items()
        return "".join(
            f"<p>{name}</p>{table.to_html(max_rows=30)}" for name, table in tables
        )

    def plot(self, *, ax: Any = None) -> DiagnosticsDisplay:
        """Draw the four tables.

        Parameters
        ----------
        ax : sequence of four matplotlib Axes, default=None
            By default, a new figure.

        Returns
        -------
        ctplan.plot.DiagnosticsDisplay
        """
        from ctplan.plot import DiagnosticsDisplay

        return DiagnosticsDisplay(**vars(self)).plot(ax=ax)


def tabulate_diagnostics(
    outcomes: Sequence[Hashable],
    truth: np.ndarray,
    forecasts: dict[str, np.ndarray],
    coverage: float,
    chances: pd.DataFrame,
) -> Diagnostics:
    """Summarise arrays of shape (windows, horizon, outcomes), where truth is known.

    `forecasts` are named mean, low, high, unchanged and simulated. `chances` has a row
    for each window, and a column for each treatment and level.
    """
    windows, steps, columns = np.nonzero(~np.isnan(truth))
    cells = {"truth": truth} | forecasts
    rows = pd.DataFrame(
        {
            k: np.broadcast_to(v, truth.shape)[windows, steps, columns]
            for k, v in cells.items()
        }
    )
    groups = pd.DataFrame(
        {
            "error": np.square(rows["mean"] - rows["truth"]),
            "no_change": np.square(rows["unchanged"] - rows["truth"]),
            "covered": rows["truth"].between(rows["low"], rows["high"]),
            "width": rows["high"] - rows["low"],
            "observed": rows["truth"],
            "simulated": rows["simulated"],
        }
    ).groupby([columns, steps + 1])
    means = groups.mean().assign(
        windows=groups.size(), width=groups["width"].median(), stated=coverage
    )
    means = means.rename(index=dict(enumerate(outcomes)), level=0)
    means = means.rename_axis(["outcome", "horizon"])
    backtest = means[["windows"]].assign(
        rmse=np.sqrt(means["error"]),
        rmse_no_change=np.sqrt(means["no_change"]),
        skill=1 - means["error"] / means["no_change"],
    )
    return Diagnostics(
        backtest,
        means[["covered", "stated", "width"]],
        means[["observed", "simulated"]],
        pd.DataFrame(
            {"mean_chance": chances.mean(), "plausible": (chances >= 0.01).mean()}
        ),
    )
