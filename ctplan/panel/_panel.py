"""The user's table, checked for form and indexed by subject."""

import copy
import html
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ctplan.panel._cells import factorize, read_numbers
from ctplan.panel._roles import Names, Roles, as_names, select_columns
from ctplan.panel._sequences import ranges
from ctplan.panel._time import read_times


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
    ) -> None:
        if not isinstance(table, pd.DataFrame):
            raise TypeError(
                f"A Panel is built from a pandas DataFrame, got {type(table).__name__}."
            )
        self.roles = Roles(
            as_names(subject),
            time,
            as_names(treatments),
            as_names(outcomes),
            as_names(covariates),
            as_names(static),
            treatment_timing,
        )
        self.table = select_columns(table, self.roles.columns)
        self._sort_rows()
        self._check_cells()
        self._drop_repeats()
        self._fill_static()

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
        part = copy.copy(self)
        part.table = self.table.take(self.last_rows).reset_index(drop=True)
        part.n_rows = np.ones_like(self.n_rows)
        return part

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

    def locate(self, row: int) -> str:
        """Name a row of `table` by its subject and time."""
        *ids, time = (
            self.table[name].iloc[[row]].tolist()[0]
            for name in (*self.roles.subject, self.roles.time)
        )
        subject = ids[0] if len(ids) == 1 else tuple(ids)
        return f"subject {subject!r} at {self.roles.time} {time}"

    def _take(self, chosen: np.ndarray, n_rows: ArrayLike) -> Self:
        part = copy.copy(self)
        part.subjects, part.n_rows = self.subjects[chosen], np.asarray(n_rows)
        rows = ranges(self.first_rows[chosen], part.n_rows)
        part.table = self.table.take(rows).reset_index(drop=True)
        return part

    def _sort_rows(self) -> None:
        table, roles = self.table.dropna(how="all").copy(deep=False), self.roles
        if table.empty:
            raise ValueError(
                "The table has no rows. Check how it was read or filtered."
            )
        table[roles.time] = read_times(roles.time, table[roles.time])
        codes = []
        for name in (*roles.subject, roles.time):
            if table[name].isna().any():
                raise ValueError(
                    f"The column {name!r} is empty in row {table[name].isna().idxmax()}"
                    " (counting from 0). Every row needs a subject and a time; fill it "
                    "in or drop the row."
                )
            # A categorical sorts by its declared order, which must not matter.
            column = table[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                column = column.astype(column.cat.categories.dtype)
            codes.append(pd.factorize(column, sort=True)[0])
        order = np.lexsort(codes[::-1])
        self.table = table.take(order).reset_index(drop=True)
        is_first = np.any([np.diff(ids[order], prepend=-1) for ids in codes[:-1]], 0)
        first_rows = np.flatnonzero(is_first)
        self.n_rows = np.diff(first_rows, append=len(order))
        self.subjects = self.table.take(first_rows).set_index(list(roles.subject)).index

    def _check_cells(self) -> None:
        for name in self.roles.measured:
            self.table[name] = read_numbers(name, self.table[name], self.locate)
        for name in self.roles.treatments + self.roles.static:
            if pd.api.types.is_float_dtype(self.table[name]):
                read_numbers(name, self.table[name], self.locate)

    def _drop_repeats(self) -> None:
        times = self.table[self.roles.time].array
        repeats = np.flatnonzero(np.asarray(times[1:] == times[:-1])) + 1
        repeats = np.setdiff1d(repeats, self.first_rows)
        if not len(repeats):
            return
        for name in self.roles.treatments + self.roles.measured + self.roles.static:
            codes, _ = factorize(self.table[name].take(np.r_[repeats, repeats - 1]))
            differs = np.not_equal(*np.split(codes, 2))
            if differs.any():
                raise ValueError(
                    f"There are repeated rows for {self.locate(repeats[differs][0])}, "
                    f"and they differ in {name!r}. Keep one row for each subject and "
                    "time, or add the column that tells them apart to `subject`."
                )
        dropped = np.bincount(self.row_subjects[repeats], minlength=len(self))
        self.table = self.table.drop(index=repeats).reset_index(drop=True)
        self.n_rows = self.n_rows - dropped

    def _fill_static(self) -> None:
        """Spread a value written on one of a subject's rows to all of them."""
        owners = self.row_subjects
        for name in self.roles.static:
            codes, _ = factorize(self.table[name])
            filled = np.flatnonzero(codes >= 0)[::-1]
            sources = self.first_rows
            sources[owners[filled]] = filled
            changed = (codes >= 0) & (codes != codes[sources][owners])
            if changed.any():
                raise ValueError(
                    f"The static feature {name!r} changes for "
                    f"{self.locate(int(changed.argmax()))}. Correct it, or list the "
                    "column under `covariates`."
                )
            self.table[name] = self.table[name].array.take(sources[owners])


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
