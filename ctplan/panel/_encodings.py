"""How treatments and static features become numbers, and back."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ctplan.panel._cells import Locate, cell_key, factorize, read_numbers
from ctplan.panel._scales import MAX_SCALED

_MAX_LABELS = 200
# Past this many, a label for every other row is an id.
_FEW_LABELS = 50


@dataclass(frozen=True)
class Dose:
    """A numeric treatment, coded as a share of its range."""

    name: Hashable
    low: float
    high: float

    n_options = 0

    def read(self, column: pd.Series, locate: Locate) -> np.ndarray:
        """Return the cells as amounts."""
        return read_numbers(self.name, column, locate)

    def write(self, values: np.ndarray) -> np.ndarray:
        """Return amounts as cells."""
        return values

    def to_codes(self, values: np.ndarray) -> np.ndarray:
        shares = (values - self.low) / (self.high - self.low)
        return shares.clip(-MAX_SCALED, MAX_SCALED)

    def to_values(self, codes: np.ndarray) -> np.ndarray:
        shares = codes.astype(float)
        return self.low * (1 - shares) + self.high * shares


@dataclass(frozen=True)
class Options:
    """A column of labels, each coded by its position in `labels`."""

    name: Hashable
    labels: tuple[Any, ...]

    @classmethod
    def fit(
        cls, name: Hashable, column: pd.Series, labels: Sequence[Any] | None
    ) -> Self:
        """Collect a column's labels, each in its commonest spelling."""
        if labels is not None:
            return cls(name, tuple(labels))
        if (size := column.nunique()) > min(
            _MAX_LABELS, max(_FEW_LABELS, len(column) / 2)
        ):
            raise ValueError(
                f"The column {name!r} has {size:,} different labels, such as "
                f"{column.dropna().iloc[:1].tolist()[0]!r}. The limit is "
                f"{_MAX_LABELS}, and {_FEW_LABELS} if most occur once. Group them, or "
                "leave the column out if it is an id."
            )
        counts = column.value_counts()
        spellings: dict[Any, Any] = {}
        for spelling, count in sorted(
            zip(counts.index.tolist(), counts, strict=True),
            key=lambda item: (-item[1], str(item[0])),
        ):
            if count:
                spellings.setdefault(cell_key(spelling), spelling)
        _, keys = factorize(column)
        return cls(name, tuple(spellings[key] for key in keys))

    @property
    def n_options(self) -> int:
        return len(self.labels)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the labels are amounts, as numbers and yes/no are."""
        return all(isinstance(cell_key(label), float) for label in self.labels)

    @cached_property
    def values(self) -> np.ndarray:
        """Each option's amount or, if they have none, its position."""
        amounts = (
            map(cell_key, self.labels) if self.is_numeric else range(self.n_options)
        )
        return np.array(list(amounts), dtype=float)

    @property
    def low(self) -> float:
        return self.values.min()

    @property
    def high(self) -> float:
        return self.values.max()

    def match(self, column: pd.Series) -> np.ndarray:
        """Code each cell: NaN if it is empty, -1 if its label is unknown."""
        position = {cell_key(label): code for code, label in enumerate(self.labels)}
        if "none" in position:  # A history that never had the treatment holds zeros.
            position.setdefault(0.0, position["none"])
        codes, keys = factorize(column)
        return np.array([*(position.get(key, -1) for key in keys), np.nan])[codes]

    def read(self, column: pd.Series, locate: Locate) -> np.ndarray:
        """Return the cells as `values`."""
        codes = self.match(column)
        if (codes == -1).any():
            row = int(np.argmax(codes == -1))
            raise ValueError(
                f"The treatment {self.name!r} is {column.iloc[[row]].tolist()[0]!r} "
                f"for {locate(row)}, an option never seen in training. Use one of "
                f"{list(self.labels)}, or, if it is a dose, fit with "
                f"PanelTransformer(kinds={{{self.name!r}: 'dose'}})."
            )
        return np.append(self.values, np.nan)[np.nan_to_num(codes, nan=-1).astype(int)]

    def write(self, values: np.ndarray) -> np.ndarray:
        """Return `values` as their labels."""
        return pd.Series(self.labels).to_numpy()[self.to_codes(values).astype(int)]

    def to_codes(self, values: np.ndarray) -> np.ndarray:
        order = np.argsort(self.values)
        return np.interp(values, self.values[order], order)

    def to_values(self, codes: np.ndarray) -> np.ndarray:
        return self.values[np.round(codes).astype(int)]
