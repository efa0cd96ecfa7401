"""From a log of events to a table with a column for each variable."""

import warnings
from collections.abc import Hashable, Sequence
from difflib import get_close_matches
from functools import partial

import numpy as np
import pandas as pd

from ctplan.panel._cells import holds_labels, name_row, read_numbers
from ctplan.panel._roles import select_columns


def spread_events(
    log: pd.DataFrame,
    keys: Sequence[Hashable],
    static: Sequence[Hashable],
    variable: Hashable,
    value: Hashable,
    names: Sequence[Hashable],
    amounts: Sequence[Hashable],
) -> pd.DataFrame:
    """Give each event its own row. Different amounts logged at one time add up.

    `keys` are the subject's columns and the time's.
    """
    log = select_columns(log, list(dict.fromkeys([*keys, *static, variable, value])))
    groups = log.groupby(variable, observed=True, sort=False).indices
    unused = [str(name) for name in groups if name not in names]
    described = log[list(dict.fromkeys([*keys, *static]))]
    parts = []
    for name in names:
        if name not in groups:
            _report_absent(name, variable, unused)
        rows = groups.get(name, np.empty(0, dtype=int))
        part = described.take(rows)
        part[name] = log[value].take(rows).infer_objects()
        if name in amounts and not holds_labels(part[name]):
            part = _add_simultaneous(part.drop_duplicates(), keys, name)
        parts.append(part)
    return pd.concat(parts, ignore_index=True)


def _add_simultaneous(
    part: pd.DataFrame, keys: Sequence[Hashable], name: Hashable
) -> pd.DataFrame:
    part = part.copy()
    part[name] = read_numbers(name, part[name], partial(name_row, part, keys))
    part = part.drop_duplicates([*keys, name])
    by_time = part.groupby(list(keys), dropna=False, observed=True)[name]
    part[name] = by_time.transform("sum", min_count=1)
    return part


def _report_absent(name: Hashable, variable: Hashable, unused: list[str]) -> None:
    message = f"No event has {name!r} in the column {variable!r}."
    if nearest := get_close_matches(str(name), unused, n=1, cutoff=0.8):
        raise ValueError(f"{message} Did you mean {nearest[0]!r}?")
    # One subject's history may well lack a variable.
    warnings.warn(f"{message} It is left empty.", stacklevel=4)
