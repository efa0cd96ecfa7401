"""The result of planning."""

from __future__ import annotations

from collections.abc import Mapping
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
        Indexed by subject: the last step of `trajectory`, and

        ``probability``
            The chance of meeting every range in the target. Empty for points.
        ``reachable``
            Every forecast lies in its range, every point lies within its interval,
            every corridor is kept, and the plan has the least support asked for.
            If the plan is at that floor, a point must lie in the central fifth.
        ``support``
            The share of held-out real treatment sequences that are more unusual, for
            their own histories, than this plan is for this one.
        ``corridor_probability``
            With corridors, the chance of staying in the one likeliest to be left.
    target, corridor : pandas.DataFrame
        The limits that were asked for, laid out like `trajectory`.
    history : Panel
        What the plan starts from.

    Examples
    --------
    >>> from ctplan import DummyPlanner
    >>> from ctplan.datasets import FeedbackSimulator
    >>> simulator = FeedbackSimulator(random_state=0)
    >>> planner = DummyPlanner(random_state=0).fit(simulator.sample(20))
    >>> plan = planner.plan(simulator.sample(2), target=0.0, horizon=3)
    >>> list(plan.summary)
    ['y', 'y_low', 'y_high', 'probability', 'reachable', 'support']
    """

    treatments: pd.DataFrame
    trajectory: pd.DataFrame
    summary: pd.DataFrame
    target: pd.DataFrame
    corridor: pd.DataFrame
    history: Panel

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.summary!r}"

    def _repr_html_(self) -> str:
        tables = (
            self.summary.to_html(max_rows=10, na_rep=""),
            self.treatments.to_html(max_rows=12, index=False),
        )
        return f"<p>{self._heading}</p>{''.join(tables)}"

    def plot(
        self,
        subject: Any = None,
        *,
        compare: Mapping[str, Plan] | None = None,
        ax: Any = None,
    ) -> PlanDisplay:
        """Draw one subject's history, target, forecast and treatments.

        Parameters
        ----------
        subject : id, default=None
            By default, the first.
        compare : dict of Plan, default=None
            Other plans for the same subject, by label, to draw beside this one.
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
        plans = [("plan", self), *(compare or {}).items()]
        past = history[self._position(subject)].table.set_index(roles.time)
        return PlanDisplay(
            measured=past[list(roles.outcomes)],
            given=past[list(roles.treatments)].iloc[: len(past) - roles.lag],
            plans=[
                (label, p._rows(p.treatments, subject), p._rows(p.trajectory, subject))
                for label, p in plans
            ],
            target=self._rows(self.target, subject),
            corridor=self._rows(self.corridor, subject),
            title=f"{', '.join(map(str, roles.subject))} {subject}",
        ).plot(ax=ax)

    @property
    def _heading(self) -> str:
        size, horizon = len(self.summary), len(self.treatments) // len(self.summary)
        return (
            f"Plan of {horizon} step{'s' * (horizon > 1)} for {size:,} "
            f"subject{'s' * (size > 1)}, {self.summary['reachable'].sum():,} reachable"
        )

    def _position(self, subject: Any) -> int:
        position = self.history.subjects.get_indexer_for([subject])[0]
        if position < 0:
            raise ValueError(
                f"The plan has no subject {subject!r}. Use an id from summary.index."
            )
        return position

    def _rows(self, table: pd.DataFrame, subject: Any) -> pd.DataFrame:
        horizon = len(table) // len(self.history)
        start = self._position(subject) * horizon
        rows = table[start : start + horizon].set_index(self.history.roles.time)
        return (
            rows.set_axis(pd.to_datetime(rows.index))
            if self.history.time_style
            else rows
        )
