"""What each column of a table is for."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import pandas as pd

Names = Hashable | Sequence[Hashable]


def as_names(names: Names | None) -> tuple[Hashable, ...]:
    """Accept one column name or several."""
    if names is None:
        return ()
    if isinstance(names, Iterable) and not isinstance(names, str):
        return tuple(names)
    return (names,)


def suggest(name: Hashable, known: Iterable[Hashable]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them."""
    spellings = {str(option).casefold(): option for option in known}
    nearest = get_close_matches(str(name).casefold(), spellings, n=1)
    if nearest:
        return f"Did you mean {spellings[nearest[0]]!r}?"
    return f"Use one of {list(spellings.values())[:20]}."


def select_columns(table: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """Take the named columns, from the index too, under a fresh row index."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"Expected a pandas DataFrame, got {type(table).__name__}.")
    columns = {}
    for name in names:
        if name in table.columns:
            column = table[name]
        elif name in table.index.names:
            column = table.index.get_level_values(name)
        else:
            raise ValueError(
                f"The table is missing the column {name!r}. Add it or correct the "
                f"name. {suggest(name, table.columns)}"
            )
        if column.ndim > 1:
            raise ValueError(
                f"The table has several columns named {name!r}. Keep one of them."
            )
        columns[name] = column.array
    return pd.DataFrame(columns, copy=True)


@dataclass(frozen=True)
class Roles:
    """The columns of a :class:`~ctplan.Panel` by role, and how they are timed."""

    subject: tuple[Hashable, ...]
    time: Hashable
    treatments: tuple[Hashable, ...]
    outcomes: tuple[Hashable, ...]
    covariates: tuple[Hashable, ...]
    static: tuple[Hashable, ...]
    treatment_timing: str
    step: Any = None
    amounts: tuple[Hashable, ...] = ()
    rates: tuple[Hashable, ...] = ()
    absent: str | dict[Hashable, str] | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.treatment_timing not in ("after", "before"):
            raise ValueError(
                "treatment_timing must be 'after' (a row's treatment acts on the next "
                f"row) or 'before' (on its own row), got {self.treatment_timing!r}."
            )
        for role in ("subject", "treatments", "outcomes"):
            if not getattr(self, role):
                raise ValueError(f"{role} is empty. Name at least one column.")
        # Part of an id, such as the product in (store, product), can be a feature too.
        ids = [name for name in self.subject if name not in self.static]
        used = [*ids, self.time, *self.treatments, *self.measured, *self.static]
        name, count = Counter(used).most_common(1)[0]
        if count > 1:
            raise ValueError(
                f"The column {name!r} is listed more than once. Give it one role."
            )
        self._check_grid()

    def _check_grid(self) -> None:
        options = self.amounts, self.rates, self.absent, self.tolerance
        if self.step is None and any(options):
            raise ValueError(
                "amounts, rates, absent and tolerance say how rows are put on a grid. "
                "Give its `step` too."
            )
        by_name = self.absent if isinstance(self.absent, dict) else {}
        known = self.treatments + self.measured
        for name in (*self.amounts, *self.rates, *by_name):
            if name not in known:
                raise ValueError(
                    f"{name!r} is not a treatment, outcome or covariate. "
                    f"{suggest(name, known)}"
                )
        if both := set(self.amounts) & set(self.rates):
            raise ValueError(
                f"{both.pop()!r} is in both amounts and rates. Choose one."
            )
        if not set(by_name.values() or [self.absent]) <= {None, "none", "unknown"}:
            raise ValueError(
                f"absent must be 'none' or 'unknown', got {self.absent!r}."
            )
        if not 0 <= (self.tolerance or 0) <= 0.5:
            raise ValueError(
                f"tolerance must be from 0 to 0.5 steps, got {self.tolerance!r}."
            )

    @property
    def measured(self) -> tuple[Hashable, ...]:
        """The outcomes, then the covariates."""
        return self.outcomes + self.covariates

    @property
    def columns(self) -> list[Hashable]:
        """Every column that has a role."""
        keys = (*self.subject, self.time)
        return list(dict.fromkeys(keys + self.treatments + self.measured + self.static))

    @property
    def lag(self) -> int:
        """The number of steps from a treatment's row to the first row it affects."""
        return int(self.treatment_timing == "after")
