"""The result of planning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ctplan.panel import Panel

if TYPE_CHECKING:
    from ctplan.plot import PlanDisplay


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """Planned treatments and their forecast, in the user's own names and units.

    Attributes
    ----------
    treatments : pandas.DataFrame
        A row for each subject and planned step, with a column for each treatment.
    trajectory : pandas.DataFrame
        A row for each subject and step ahead. Each outcome has its predictive mean,
        and ``_low`` and ``_high`` columns that bound its interval.
    summary : pandas.DataFrame
        Indexed by subject: the last step of `trajectory`, and ``reachable``, which
        says that every target lies within its interval.
    target : pandas.DataFrame
        Indexed by subject, with a column for each outcome that has a target.
    history : Panel
        What the plan starts from.
    """

    treatments: pd.DataFrame
    trajectory: pd.DataFrame
    summary: pd.DataFrame
    target: pd.DataFrame
    history: Panel

    def __repr__(self) -> str:
        n_subjects = len(self.summary)
        return (
            f"Plan of {len(self.treatments) // n_subjects} steps for {n_subjects:,} "
            f"subject{'s' * (n_subjects > 1)}\n{self.summary!r}"
        )

    def plot(self, subject: Any = None, *, ax: Any = None) -> PlanDisplay:
        """Draw one subject's history, target, forecast and treatments.

        Parameters
        ----------
        subject : id, default=None
            By default, the first.
        ax : sequence of matplotlib Axes, default=None
            One for each outcome and then each treatment. By default, a new figure.

        Returns
        -------
        ctplan.plot.PlanDisplay
        """
        # matplotlib is slow to import, and most programs never draw.
        from ctplan.plot import PlanDisplay

        history, roles = self.history, self.history.roles
        subject = history.subjects[:1].tolist()[0] if subject is None else subject
        position = history.subjects.get_indexer_for([subject])[0]
        if position < 0:
            raise ValueError(
                f"The plan has no subject {subject!r}. Use an id from summary.index."
            )
        horizon = len(self.treatments) // len(history)
        rows = slice(position * horizon, (position + 1) * horizon)
        past = history[position].table.set_index(roles.time)
        given = past[list(roles.treatments)]
        return PlanDisplay(
            measured=past[list(roles.outcomes)],
            given=given.iloc[: len(given) - roles.lag],
            planned=self.treatments[rows].set_index(roles.time)[given.columns],
            forecast=self.trajectory[rows].set_index(roles.time),
            target=self.target.iloc[position],
            title=f"{', '.join(map(str, roles.subject))} {subject}",
        ).plot(ax=ax)
