"""Tables and arrays of what comes after each subject's origin."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ctplan.panel._cells import Locate
from ctplan.panel._encodings import Dose, Options
from ctplan.panel._keys import read_times, write_times
from ctplan.panel._panel import Panel
from ctplan.panel._roles import select_columns
from ctplan.panel._time import TimeGrid


def given_treatments(
    panel: Panel, name: Hashable
) -> tuple[np.ndarray, pd.Series, Locate]:
    """Select the treatments that acted on a row; the origin's is yet to be planned."""
    rows = np.arange(len(panel.table))
    if panel.roles.lag:
        rows = np.delete(rows, panel.last_rows)
    return rows, panel.table[name].take(rows), lambda row: panel.locate(rows[row])


def last_given(history: Panel, treatment: Dose | Options) -> np.ndarray:
    """Return each subject's last recorded amount of a treatment, or NaN."""
    rows, column, locate = given_treatments(history, treatment.name)
    amounts = pd.Series(treatment.read(column, locate)).groupby(
        history.row_subjects[rows]
    )
    return amounts.last().reindex(range(len(history))).to_numpy()


def future_table(
    history: Panel,
    grid: TimeGrid,
    first_step: int,
    columns: Mapping[Hashable, np.ndarray],
) -> pd.DataFrame:
    """Lay out arrays of shape (n_subjects, horizon) as a long table.

    Its times start `first_step` steps after each subject's last row.
    """
    roles, horizon = history.roles, next(iter(columns.values())).shape[1]
    origins = np.repeat(history.last_rows, horizon)
    steps = np.tile(np.arange(horizon) + first_step, len(history))
    times = grid.shift(history.table[roles.time].take(origins), steps)
    table = {
        name: history.table[name].take(origins).reset_index(drop=True)
        for name in roles.subject
    }
    table[roles.time] = write_times(times, history.time_style)
    return pd.DataFrame(table | {name: part.ravel() for name, part in columns.items()})


def read_treatments(
    history: Panel, grid: TimeGrid, treatments: pd.DataFrame | ArrayLike
) -> np.ndarray:
    """Return future treatments as an array, still in the user's units and labels.

    The shape is (n_subjects, horizon, n_treatments), with an axis of candidates
    second if the array has one or the table has a ``candidate`` column.
    """
    if isinstance(treatments, pd.DataFrame):
        array = _table_to_array(history, grid, treatments, history.roles.treatments)
    else:
        array = np.asarray(treatments)
        if array.dtype.kind in "US":
            array = np.asarray(treatments, dtype=object)
    names = list(history.roles.treatments)
    if (
        array.ndim not in (3, 4)
        or (array.shape[0], array.shape[-1]) != (len(history), len(names))
        or not array.size
    ):
        raise ValueError(
            f"Treatments must have shape ({len(history)}, horizon, {len(names)}), and "
            f"candidates ({len(history)}, n_candidates, horizon, {len(names)}): "
            f"subjects first and {names} last. Got {array.shape}."
        )
    if (empty := pd.isna(array)).any():
        subject, *_, step, column = np.argwhere(empty)[0]
        raise ValueError(
            f"The treatment {names[column]!r} is missing at step {step + 1} after "
            f"{history.locate(history.last_rows[subject])}. Give every subject a value "
            "for each step of the horizon."
        )
    return array


def read_decided(
    history: Panel, grid: TimeGrid, table: pd.DataFrame, name: Hashable, horizon: int
) -> np.ndarray:
    """Return one treatment from a long table as (subjects, horizon), or NaN."""
    given = _table_to_array(history, grid, table, (name,), horizon)
    if given.ndim > 3:
        raise ValueError("Fixed takes one plan. Drop the column 'candidate'.")
    return given[..., 0]


def _table_to_array(
    history: Panel,
    grid: TimeGrid,
    table: pd.DataFrame,
    treatments: tuple[Hashable, ...],
    horizon: int | None = None,
) -> np.ndarray:
    """With a `horizon`, rows may be absent, and those after it are not used."""
    roles = history.roles
    has_candidates = "candidate" in table.columns and "candidate" not in roles.columns
    names = [*roles.subject, roles.time, *treatments]
    table = select_columns(table, names + ["candidate"] * has_candidates)
    subjects = history.subjects.get_indexer(table.set_index(list(roles.subject)).index)
    table, subjects = table[subjects >= 0], subjects[subjects >= 0]
    absent = np.setdiff1d(np.arange(len(history)), subjects).tolist()
    if absent and not (horizon and len(table)):
        raise ValueError(
            f"The treatments have no rows for subject "
            f"{history.subjects[absent].tolist()[0]!r}. Add them, or leave the subject "
            "out of the history."
        )
    origins = grid.ticks(history.table[roles.time].take(history.last_rows))
    times = read_times(roles.time, table[roles.time], lambda _: "the treatments")
    offsets = grid.ticks(times) - origins[subjects] - 1 + roles.lag
    steps = np.round(offsets)
    misplaced = ~(np.abs(offsets - steps) < 0.01) | (steps < 0)
    misplaced |= (steps >= len(table)) & (horizon is None)
    if misplaced.any():
        row = int(misplaced.argmax())
        raise ValueError(
            f"A treatment at {roles.time} {times.iloc[row]} does not follow on from "
            f"the history, which ends with "
            f"{history.locate(history.last_rows[subjects[row]])}. Treatments start "
            f"{'at that time' if roles.lag else 'one step later'} and go on in steps "
            f"of {grid}."
        )
    candidates = np.zeros(len(table), dtype=int)
    if has_candidates:
        candidates, _ = pd.factorize(
            table["candidate"], sort=True, use_na_sentinel=False
        )
    cells = (subjects, candidates, steps.astype(int))
    shape = (len(history), candidates.max() + 1, horizon or cells[2].max() + 1)
    repeated = pd.MultiIndex.from_arrays(cells).duplicated()
    if repeated.any():
        row = int(repeated.argmax())
        raise ValueError(
            f"The treatments repeat {roles.time} {times.iloc[row]} for subject "
            f"{history.subjects[subjects[[row]]].tolist()[0]!r}. Keep one row, or tell "
            "several plans apart with a column named 'candidate'."
        )
    given = table[list(treatments)].to_numpy()
    array = np.full((*shape, given.shape[1]), np.nan, np.result_type(given, float))
    used = steps < shape[2]
    array[tuple(index[used] for index in cells)] = given[used]
    return array if has_candidates else array[:, 0]
