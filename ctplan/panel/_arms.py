"""Tables with one row a subject, for a treatment that is given once or not at all."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ctplan.panel._cells import Locate, holds_labels, read_numbers
from ctplan.panel._encodings import Options
from ctplan.panel._roles import select_columns
from ctplan.panel._scales import Scale

MIN_ARM_SIZE = 10
_MAX_INPUT = 6.0
# In interquartile ranges. One wild value must not squeeze the rest into a point.
_MAX_SPREAD = 2.0


def _locator(table: pd.DataFrame | pd.Series) -> Locate:
    return lambda row: f"row {table.index[[row]].tolist()[0]!r}"


@dataclass(frozen=True)
class Arms:
    """The two values of a binary treatment, coded 0 and 1 in sorted order."""

    options: Options

    @classmethod
    def fit(cls, name: Hashable, column: pd.Series) -> Self:
        if column.nunique() > MIN_ARM_SIZE * 2:
            labels = tuple(column.dropna().unique().tolist())
        else:
            labels = Options.fit(name, column, None).labels
        if len(labels) != 2:
            raise ValueError(
                f"The treatment {name!r} must be binary, but it has {len(labels):,} "
                f"values, starting with {list(labels[:4])}. Recode it to two."
            )
        arms = cls(Options(name, labels))
        for label, size in zip(labels, np.bincount(arms.encode(column)), strict=True):
            if size < MIN_ARM_SIZE:
                raise ValueError(
                    f"Only {size} rows have {name}={label!r}, and an arm needs at "
                    f"least {MIN_ARM_SIZE}. Add rows."
                )
        return arms

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.options.labels

    def encode(self, treatment: Any) -> np.ndarray:
        """Code one treatment, or a column of them."""
        column = pd.Series(treatment if np.ndim(treatment) else [treatment])
        codes = self.options.match(column)
        if not (known := codes >= 0).all():
            row = int(known.argmin())
            where = f" in {_locator(column)(row)}" if np.ndim(treatment) else ""
            raise ValueError(
                f"The treatment must be one of {list(self.labels)}, got "
                f"{column.iloc[[row]].tolist()[0]!r}{where}. Correct or drop it."
            )
        return codes.astype(np.int64)


@dataclass(frozen=True)
class Covariates:
    """How each column becomes network inputs: scaled numbers, or indicators."""

    encodings: dict[Hashable, Options | Scale]
    incomplete: tuple[Hashable, ...]
    """The numeric columns that get a flag where they are empty."""

    @classmethod
    def fit(cls, table: pd.DataFrame) -> Self:
        encodings: dict[Hashable, Options | Scale] = {}
        incomplete = []
        # Sorted, so that the order of the columns does not change the fit.
        for name in sorted(table.columns, key=str):
            if holds_labels(table[name]):
                encodings[name] = Options.fit(name, table[name], None)
                continue
            values = read_numbers(name, table[name], _locator(table))
            encodings[name] = fit_scale(values, "linear")
            incomplete += [name] * bool(np.isnan(values).any())
        return cls(encodings, tuple(incomplete))

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        locate, table = _locator(table), select_columns(table, list(self.encodings))
        # The constant keeps the width above zero where there is no covariate.
        columns = [np.zeros(len(table))]
        for name, encoding in self.encodings.items():
            if isinstance(encoding, Options):
                codes = encoding.match(table[name])
                columns.append(codes[:, None] == np.arange(encoding.n_options))
                continue
            scaled = encoding.encode(read_numbers(name, table[name], locate))
            columns.append(np.nan_to_num(scaled).clip(-_MAX_INPUT, _MAX_INPUT))
            columns += [np.isnan(scaled)] * (name in self.incomplete)
        return np.column_stack(columns).astype(np.float32)


def fit_scale(values: np.ndarray, kind: str) -> Scale:
    """Choose a scale for values that are each a different subject's."""
    scale = replace(Scale.fit(values, np.arange(len(values)), kind), floor=-np.inf)
    if np.isnan(values).all():
        return scale
    middle = np.ptp(np.nanquantile(scale.encode(values), [0.25, 0.75]))
    return replace(scale, spread=scale.spread * min(_MAX_SPREAD * middle or 1, 1))


def read_outcomes(y: Any) -> pd.DataFrame:
    """Return one or more columns of outcomes as floats, with none missing."""
    table = _as_table(y)
    locate = _locator(table)
    numbers = {name: read_numbers(name, table[name], locate) for name in table}
    for name, values in numbers.items():
        if np.isnan(values).any():
            raise ValueError(
                f"The outcome {name!r} is missing in "
                f"{locate(int(np.isnan(values).argmax()))}. Fill it in or drop the row."
            )
    return pd.DataFrame(numbers, index=table.index)


def pair_rows(X: Any, y: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Match treatments or covariates with their outcomes, and drop blank rows."""
    table, outcomes = pd.DataFrame(X), _as_table(y)
    check_paired(X, y if np.ndim(y) else outcomes)
    kept = (
        table.notna().any(axis=1).to_numpy() | outcomes.notna().any(axis=1).to_numpy()
    )
    return table[kept], read_outcomes(outcomes.set_axis(table.index)[kept])


def check_paired(first: Any, second: Any) -> None:
    """Refuse two columns or tables that do not describe the same rows in order."""
    if len(first) != len(second):
        raise ValueError(
            f"There are {len(first):,} treatments but {len(second):,} outcomes. Give "
            "one of each for every row."
        )
    if all(isinstance(part, pd.Series | pd.DataFrame) for part in (first, second)):
        one, other = first.index, second.index
        if not one.equals(other) and one.isin(other).all():
            raise ValueError(
                "The outcomes have the same index as the treatments, in another order. "
                "Put both in one order."
            )


def _as_table(y: Any) -> pd.DataFrame:
    if y is None or not np.size(y):
        raise ValueError("y is empty. Pass the outcome of each row.")
    table = pd.DataFrame(y if np.ndim(y) else [y])
    if not isinstance(y, pd.DataFrame) and getattr(y, "name", None) is None:
        table.columns = (
            ["y"] if table.shape[1] == 1 else "y" + table.columns.astype(str)
        )
    return table
