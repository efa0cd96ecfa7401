"""The user's table, checked for form and indexed by subject."""

import copy
import html
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ctplan.panel._cells import name_row, name_subject
from ctplan.panel._events import spread_events
from ctplan.panel._regrid import Regridder
from ctplan.panel._roles import Names, Roles, as_names, select_columns
from ctplan.panel._sequences import ranges
from ctplan.panel._tidying import check_cells, drop_repeats, fill_static, sort_rows


class Panel:
    """Records of subjects over time, with the role of each column.

    The length of a panel is its number of subjects, and indexing it selects whole
    subjects by position. Every scikit-learn splitter therefore keeps a subject's
    rows together.

    Parameters
    ----------
    table : pandas.DataFrame
        One row for each subject and time, in any order. Rows and cells may be
        missing. The table is copied, never changed.
    subject : str or list of str
        The column or columns that identify a subject.
    time : str
        The column of numbers, dates, durations, periods or ISO 8601 text.
    treatments : str or list of str
        What can be planned: doses, yes/no flags or unordered options.
    outcomes : str or list of str
        Numeric measurements that can be given a target.
    covariates : str or list of str, default=()
        Other numeric measurements that vary over time. Include everything that
        drove the choice of treatment.
    static : str or list of str, default=()
        Numbers or labels that are constant for each subject.
    treatment_timing : {"after", "before"}, default="after"
        Whether a row's treatment is given after its measurements and acts on the
        next row, or before them and acts on its own row.
    step : number, str or timedelta, default=None
        Put irregular times on a grid, such as ``"6h"``. A row then holds the last
        readings up to its time, and the treatment from then until the next row.
        The parameters below need it; see :doc:`/guide/data`.
    amounts, rates : str or list of str, default=()
        Columns that add up within a step, and columns that hold until their next
        record and are averaged over time. Otherwise a numeric treatment is an amount,
        and an outcome or covariate is a measurement, of which the last is kept.
    absent : {"none", "unknown"} or dict, default=None
        What a step with no record of a treatment means, for all or by treatment. It
        must be given if there is such a step.
    tolerance : float, default=None
        A row this near a grid time, as a share of a step, counts as being at it. By
        default 0.5 if the rows are regular visits with some jitter, and otherwise 0.

    Attributes
    ----------
    table : pandas.DataFrame
        The columns that have a role, sorted by subject and time.
    subjects : pandas.Index
        The sorted ids. Every array in ctplan follows this order.
    roles : ctplan.panel.Roles
        The arguments above, as tuples of names.
    n_rows : ndarray of shape (n_subjects,)
        The number of rows of each subject.
    ages : pandas.DataFrame or None
        With `step`, how long before its row each reading was taken, in steps.

    Examples
    --------
    >>> visits = pd.DataFrame(
    ...     {"id": ["b", "a", "a"], "day": [0, 1, 0], "mg": [5, 0, 2], "pain": 3.0}
    ... )
    >>> panel = Panel(
    ...     visits, subject="id", time="day", treatments="mg", outcomes="pain"
    ... )
    >>> len(panel), list(panel.subjects)
    (2, ['a', 'b'])
    >>> panel[:1].table
      id  day  mg  pain
    0  a    0   2   3.0
    1  a    1   0   3.0
    """

    subjects: pd.Index
    n_rows: np.ndarray
    time_style: str | None

    def __init__(
        self,
        table: pd.DataFrame,
        *,
        subject: Names,
        time: Hashable,
        treatments: Names,
        outcomes: Names,
        covariates: Names = (),
        static: Names = (),
        treatment_timing: str = "after",
        step: Any = None,
        amounts: Names = (),
        rates: Names = (),
        absent: str | dict[Hashable, str] | None = None,
        tolerance: float | None = None,
    ) -> None:
        self.roles = Roles(
            as_names(subject),
            time,
            as_names(treatments),
            as_names(outcomes),
            as_names(covariates),
            as_names(static),
            treatment_timing,
            step,
            as_names(amounts),
            as_names(rates),
            absent,
            tolerance,
        )
        self.table = select_columns(table, self.roles.columns)
        sort_rows(self)
        check_cells(self)
        fill_static(self)
        self.ages: pd.DataFrame | None = None
        if step is None:
            drop_repeats(self)
        else:
            regridder = Regridder(self)
            self.table, self.ages = regridder.build()
            self.n_rows = regridder.n_rows
            self.roles = replace(self.roles, tolerance=regridder.tolerance)

    @classmethod
    def from_events(
        cls,
        log: pd.DataFrame,
        *,
        subject: Names,
        time: Hashable,
        variable: Hashable,
        value: Hashable,
        step: Any,
        treatments: Names,
        outcomes: Names,
        covariates: Names = (),
        static: Names = (),
        **options: Any,
    ) -> Self:
        """Build a panel from a log with one row for each event.

        Parameters
        ----------
        log : pandas.DataFrame
            The events, in any order. Variables that get no role are left out.
        subject, time, step
            As in :class:`Panel`.
        variable, value : str
            The columns that say what was recorded, and its value.
        treatments, outcomes, covariates : str or list of str
            Entries of the `variable` column.
        static : str or list of str, default=()
            Columns of the log.
        **options
            Any other parameter of :class:`Panel`, such as ``absent`` or ``rates``.

        Returns
        -------
        Panel
        """
        given, rates = as_names(treatments), as_names(options.get("rates"))
        names = given + as_names(outcomes) + as_names(covariates)
        amounts = [
            n for n in given + as_names(options.get("amounts")) if n not in rates
        ]
        keys = (*as_names(subject), time)
        return cls(
            spread_events(log, keys, as_names(static), variable, value, names, amounts),
            subject=subject,
            time=time,
            step=step,
            treatments=treatments,
            outcomes=outcomes,
            covariates=covariates,
            static=static,
            **options,
        )

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def shape(self) -> tuple[int]:
        """``(n_subjects,)``, by which scikit-learn knows to index a panel."""
        return (len(self),)

    def __getitem__(self, key: Any) -> Self:
        chosen = np.sort(np.atleast_1d(np.arange(len(self))[key]))
        return self._take(chosen, self.n_rows[chosen])

    def __repr__(self) -> str:
        roles = ("treatments", "outcomes", "covariates", "static")
        lines = [f"Panel of {len(self):,} subjects and {len(self.table):,} rows"]
        for role in roles:
            if names := getattr(self.roles, role):
                lines.append(f"  {role}: {', '.join(map(str, names))}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        heading = "<br>".join(map(html.escape, repr(self).splitlines()))
        return f"<p>{heading}</p>{self.table.to_html(max_rows=10, index=False)}"

    def until(self, time: Any) -> Self:
        """Keep the rows up to and including a time, as a history to plan from.

        Parameters
        ----------
        time : scalar, or array-like of shape (n_subjects,)
            One time for all, or one for each subject. A Series is matched by id.

        Returns
        -------
        Panel
            Subjects who have no row by then are left out.
        """
        if isinstance(time, pd.Series):
            time = self.align(time, "time")
        if np.ndim(time):
            time = pd.Series(time).array.take(self.row_subjects)
        kept = (self.table[self.roles.time] <= time).to_numpy(dtype=bool)
        counts = np.bincount(self.row_subjects[kept], minlength=len(self))
        return self._take(np.flatnonzero(counts), counts[counts > 0])

    def origins(self) -> Self:
        """Keep each subject's last row."""
        return self._with_rows(self.last_rows, np.ones_like(self.n_rows))

    def align(self, values: pd.Series, what: str) -> pd.Series:
        """Put a Series with one value for each subject in the order of `subjects`."""
        if values.index.has_duplicates:
            repeated = values.index[values.index.duplicated()].tolist()[0]
            raise ValueError(
                f"Subject {repeated!r} has more than one {what}. Keep one."
            )
        if set(values.index.names) == set(self.subjects.names) != {values.index.name}:
            values = values.reorder_levels(self.subjects.names)
        if unknown := values.index[~values.index.isin(self.subjects)].tolist():
            raise ValueError(
                f"There is a {what} for the unknown subject {unknown[0]!r}. Index the "
                f"Series by the panel's ids, such as {self.subjects[:1].tolist()}, "
                "and drop the rest."
            )
        if absent := self.subjects[~self.subjects.isin(values.index)].tolist():
            raise ValueError(
                f"Subject {absent[0]!r} has no {what}. Give one for every subject."
            )
        return values.reindex(self.subjects)

    @property
    def first_rows(self) -> np.ndarray:
        """The position in `table` of each subject's first row."""
        return np.cumsum(self.n_rows) - self.n_rows

    @property
    def last_rows(self) -> np.ndarray:
        """The position in `table` of each subject's last row."""
        return np.cumsum(self.n_rows) - 1

    @property
    def row_subjects(self) -> np.ndarray:
        """The position in `subjects` of each row's subject."""
        return np.repeat(np.arange(len(self)), self.n_rows)

    def name_subject(self, row: int) -> str:
        """Name a row of `table` by its subject."""
        return name_subject(self.table, self.roles.subject, row)

    def locate(self, row: int) -> str:
        """Name a row of `table` by its subject and time."""
        return name_row(self.table, (*self.roles.subject, self.roles.time), row)

    def _take(self, chosen: np.ndarray, n_rows: np.ndarray) -> Self:
        part = self._with_rows(ranges(self.first_rows[chosen], n_rows), n_rows)
        part.subjects = self.subjects[chosen]
        return part

    def _with_rows(self, rows: np.ndarray, n_rows: np.ndarray) -> Self:
        part = copy.copy(self)
        part.table, part.n_rows = self.table.take(rows).reset_index(drop=True), n_rows
        if self.ages is not None:
            part.ages = self.ages.take(rows).reset_index(drop=True)
        return part


def check_panel(X: object) -> Panel:
    """Refuse anything but a panel with at least one subject."""
    if not isinstance(X, Panel):
        raise TypeError(
            f"Expected a Panel, got {type(X).__name__}. A bare table does not say what "
            "its columns are for, and cross-validation would split it by row, cutting "
            "subjects apart. Wrap it: Panel(table, subject=..., time=..., "
            "treatments=..., outcomes=...)."
        )
    if not len(X):
        raise ValueError("The Panel has no subjects. Select at least one.")
    return X
