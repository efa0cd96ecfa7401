"""The steps by which a new panel checks and orders its own copy of a table."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctplan.panel._cells import factorize, read_numbers
from ctplan.panel._keys import blank_as_missing, id_codes, read_times, time_style

if TYPE_CHECKING:
    from ctplan.panel._panel import Panel


def sort_rows(panel: Panel) -> None:
    """Drop blank rows, read the times, sort, and find the subjects."""
    table, roles = panel.table, panel.roles
    keys = [*roles.subject, roles.time]
    for name in keys:
        table[name] = blank_as_missing(table[name])
    if (keyless := table[keys].isna().any(axis=1)).any():
        filled = table[keyless].apply(blank_as_missing).notna().any(axis=1)
        if filled.any():
            row = table.loc[filled.idxmax()]
            raise ValueError(
                f"The column {row[keys].isna().idxmax()!r} is empty in row "
                f"{row.name} (counting from 0): {row.dropna().to_dict()}. Every "
                "row needs a subject and a time; fill it in or drop the row."
            )
        panel.table = table = table[~keyless].reset_index(drop=True)
    if table.empty:
        raise ValueError("The table has no rows. Check how it was read or filtered.")
    times = read_times(roles.time, table[roles.time], panel.name_subject)
    panel.time_style = time_style(table[roles.time], times)
    table[roles.time] = times
    owners, *others = (id_codes(name, table[name]) for name in roles.subject)
    for codes in others:
        owners, _ = pd.factorize(owners * len(table) + codes, sort=True)
    order = _sorted_order(owners, times)
    panel.table = table.take(order).reset_index(drop=True)
    panel.n_rows = np.bincount(owners)
    firsts = panel.table.take(panel.first_rows)
    panel.subjects = firsts.set_index(list(roles.subject)).index


def _sorted_order(owners: np.ndarray, times: pd.Series) -> np.ndarray:
    """Order rows by subject and time, several times faster than `numpy.lexsort`."""
    by_time, size = times.array.argsort(kind="quicksort"), len(times)
    return by_time[np.sort(owners[by_time] * size + np.arange(size)) % size]


def check_cells(panel: Panel) -> None:
    """Read the measurements. Other columns' kinds are for the transformer to learn."""
    for name in panel.roles.measured:
        panel.table[name] = read_numbers(name, panel.table[name], panel.locate)
    for name in panel.roles.treatments + panel.roles.static:
        if pd.api.types.is_float_dtype(panel.table[name]):
            read_numbers(name, panel.table[name], panel.locate)


def drop_repeats(panel: Panel) -> None:
    """Drop exact copies of a row, and refuse any other second row for one time."""
    times = panel.table[panel.roles.time].array
    repeats = np.flatnonzero(np.asarray(times[1:] == times[:-1])) + 1
    repeats = np.setdiff1d(repeats, panel.first_rows)
    if not len(repeats):
        return
    for name in panel.roles.treatments + panel.roles.measured + panel.roles.static:
        codes, _ = factorize(panel.table[name].take(np.r_[repeats, repeats - 1]))
        differs = np.not_equal(*np.split(codes, 2))
        if differs.any():
            raise conflict(panel, name, repeats[differs][0] - 1, repeats[differs][0])
    dropped = np.bincount(panel.row_subjects[repeats], minlength=len(panel))
    panel.table = panel.table.drop(index=repeats).reset_index(drop=True)
    panel.n_rows = panel.n_rows - dropped


def fill_static(panel: Panel) -> None:
    """Spread a value written on one of a subject's rows to all of them."""
    owners = panel.row_subjects
    for name in panel.roles.static:
        codes, _ = factorize(panel.table[name])
        filled = np.flatnonzero(codes >= 0)[::-1]
        sources = panel.first_rows
        sources[owners[filled]] = filled
        changed = (codes >= 0) & (codes != codes[sources][owners])
        if changed.any():
            row = int(changed.argmax())
            was, now = panel.table[name].take([sources[owners[row]], row]).tolist()
            raise ValueError(
                f"The static feature {name!r} changes for {panel.locate(row)}, from "
                f"{was!r} to {now!r}. Correct it, or list it under `covariates`."
            )
        panel.table[name] = panel.table[name].array.take(sources[owners])


def conflict(panel: Panel, name: Hashable, first: int, second: int) -> ValueError:
    """Describe two rows of one subject and time that disagree."""
    one, other = panel.table[name].take([first, second]).tolist()
    return ValueError(
        f"There are repeated rows for {panel.locate(first)}, with {one!r} and "
        f"{other!r} in {name!r}. Keep one row for each subject and time, or add "
        "the column that tells them apart to `subject`."
    )
