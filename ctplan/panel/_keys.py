"""Reading the columns that say whose row it is, and when."""

import datetime
from collections.abc import Hashable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ctplan.panel._cells import Locate

_ZONED = r"\d:\d\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$"


def blank_as_missing(column: pd.Series) -> pd.Series:
    """Empty the cells that hold nothing but spaces."""
    if column.dtype.kind in "biufmM":
        return column
    blanks = [
        cell for cell in column.unique() if isinstance(cell, str) and not cell.strip()
    ]
    return column.mask(column.isin(blanks)) if blanks else column


def id_codes(name: Hashable, column: pd.Series) -> np.ndarray:
    """Number the ids in sorted order, whatever order a categorical declares."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    codes, ids = pd.factorize(column, sort=True)
    if ids.dtype.kind not in "biufmM":
        stripped = ids.astype(str).str.strip()
        if stripped.has_duplicates:
            twins = ids[stripped == stripped[stripped.duplicated()][0]].tolist()
            raise ValueError(
                f"The column {name!r} has the ids {twins[0]!r} and {twins[1]!r}, which "
                "look like one subject written in two ways. Write them alike, or apart."
            )
    return codes


def read_times(name: Hashable, column: pd.Series, locate: Locate) -> pd.Series:
    """Return a time column as numbers, time stamps, durations or periods."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    times = column.infer_objects()
    if times.dtype.kind not in "iufmM" and not isinstance(times.dtype, pd.PeriodDtype):
        times = _parse(times)
    unread = times.isna() & column.notna()
    if times.dtype.kind == "f":
        unread |= np.isinf(times.astype(float))
    if unread.any():
        row = int(np.argmax(unread))
        raise ValueError(
            f"The time column {name!r} has {column.iloc[[row]].tolist()[0]!r} for "
            f"{locate(row)}, which is neither a number nor an ISO 8601 date. Correct "
            "it or, since the order of day and month can be ambiguous, convert the "
            "column with pandas.to_datetime(..., format=...)."
        )
    if times.dtype.kind in "iuf":
        _refuse_packed_dates(name, times)
    return times


def time_style(column: pd.Series, times: pd.Series) -> str | None:
    """Note how times that were not time stamps were written, to write them so again."""
    first = column.iloc[0]
    if times.dtype.kind != "M" or isinstance(first, datetime.datetime):
        return None
    if isinstance(first, datetime.date):
        return "date"
    longest = max(map(str.strip, map(str, column.unique())), key=len)
    return guess_datetime_format(longest) or "%Y-%m-%dT%H:%M:%S"


def write_times(times: pd.Index, style: str | None) -> pd.Index | np.ndarray:
    if style is None:
        return times
    if style == "date":
        return times.date
    text = times.strftime(style)
    if style.endswith("%z"):
        return text.str.replace(r"(\d\d)(\d\d)$", r"\1:\2", regex=True)
    return text


def _parse(column: pd.Series) -> pd.Series:
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    text = pd.Series(cells).astype("string").str.strip()
    numbers = pd.to_numeric(text.astype(object).where(text.notna()), errors="coerce")
    zoned = bool(text.str.contains(_ZONED).any())
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=zoned)
    times = numbers if numbers.count() >= dates.count() else dates
    return times.take(codes).set_axis(column.index)


def _refuse_packed_dates(name: Hashable, times: pd.Series) -> None:
    """Read as a number, the day after 20240131 would come 70 steps later."""
    for pattern, size in (("%Y%m%d", 10_000), ("%Y%m", 100)):
        if not 1900 * size < times.min() <= times.max() < 2100 * size:
            continue
        numbers = pd.Series(times.dropna().unique())
        text = numbers.astype(np.int64).astype(str)
        valid = pd.to_datetime(text, format=pattern, errors="coerce").notna().all()
        if valid and (numbers % 1 == 0).all() and (numbers // 100).nunique() > 1:
            raise ValueError(
                f"The time column {name!r} has numbers such as {text[0]} that look "
                "like dates. Convert them with pandas.to_datetime(..., "
                f"format={pattern!r}) or, if they count steps, start them at 0."
            )
