"""Reading the cells of one column as numbers or as labels."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from numbers import Real

import numpy as np
import pandas as pd

Key = float | str
Locate = Callable[[int], str]
"""Says where a row is, for error messages."""

_TRUTHS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_NUMBER_WITH_COMMA = re.compile(r"[+-]?[\d.]*\d,[\d.,]+")
_NUMBER_WITH_UNIT = re.compile(r"[\d.]+ ?([a-zμ%/]+)")


def name_subject(table: pd.DataFrame, subject: Sequence[Hashable], row: int) -> str:
    """Name a row by the ids in its `subject` columns."""
    ids = [table[name].iloc[[row]].tolist()[0] for name in subject]
    return f"subject {ids[0] if len(ids) == 1 else tuple(ids)!r}"


def name_row(table: pd.DataFrame, keys: Sequence[Hashable], row: int) -> str:
    """Name a row by its `keys`: the subject's columns, then the time's."""
    *subject, time = keys
    return f"{name_subject(table, subject, row)} at {time} {table[time].iloc[row]}"


def cell_key(cell: object) -> Key | None:
    """Reduce a cell to what it means, so that "Yes", "yes " and True agree."""
    if isinstance(cell, Real | np.bool_):
        return float(cell)
    text = _plain(cell)
    if _NUMBER.fullmatch(text):
        return float(text)
    return _TRUTHS.get(text, text) if text else None


def factorize(column: pd.Series) -> tuple[np.ndarray, list[Key]]:
    """Return a code for each cell, -1 if it is empty, and the codes' sorted keys."""
    codes, spellings = pd.factorize(column)
    keys = [cell_key(spelling) for spelling in spellings]
    ordered = sorted(
        {key for key in keys if key is not None},
        key=lambda key: (isinstance(key, str), key),
    )
    position: dict[Key | None, int] = {key: code for code, key in enumerate(ordered)}
    return np.array([*(position.get(key, -1) for key in keys), -1])[codes], ordered


def holds_labels(column: pd.Series) -> bool:
    """Tell labels from numbers. Numbers with some stray text are still numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.is_numeric_dtype(column):
        return False
    texts = [_plain(cell) for cell in column.dropna().unique()]
    units = {match and match[1] for match in map(_NUMBER_WITH_UNIT.fullmatch, texts)}
    if len(units) == 1 and None not in units:
        return False
    return any(texts) and not any(
        _NUMBER.fullmatch(text) or _NUMBER_WITH_COMMA.fullmatch(text) for text in texts
    )


def read_numbers(name: Hashable, column: pd.Series, locate: Locate) -> np.ndarray:
    """Return a column as finite floats, with NaN for its empty cells."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, keys = factorize(column)
        is_text = np.array([*(isinstance(key, str) for key in keys), False])[codes]
        if is_text.any():
            row = int(is_text.argmax())
            raise ValueError(
                f"The column {name!r} must hold numbers, but has {column.iloc[row]!r} "
                f"for {locate(row)}. Correct or empty that cell. If the values are "
                "labels, give a treatment or a static feature the 'category' dtype, "
                "and expand a covariate with pandas.get_dummies."
            )
        numbers = np.array([*keys, np.nan], dtype=float)[codes]
    if np.isinf(numbers).any():
        raise ValueError(
            f"The column {name!r} has an infinite value for "
            f"{locate(int(np.isinf(numbers).argmax()))}. Replace it with a finite "
            "number, or with NaN if it is unknown."
        )
    return numbers


def _plain(cell: object) -> str:
    return unicodedata.normalize("NFC", str(cell)).strip().casefold()
