"""From a panel to the arrays that models read."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ctplan.panel._cells import holds_labels, read_numbers
from ctplan.panel._encodings import Dose, Options
from ctplan.panel._panel import Panel, check_panel
from ctplan.panel._roles import suggest
from ctplan.panel._scales import Scale
from ctplan.panel._schedules import given_treatments
from ctplan.panel._sequences import Sequences
from ctplan.panel._time import TimeGrid
from ctplan.panel._units import Units


class PanelTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Put a panel on a time grid, scale it and mask what is missing.

    Everything is learned from the subjects given to `fit`. Each parameter overrides
    one thing that would be learned. Pass the transformer to a planner as
    ``transformer=``.

    Parameters
    ----------
    step : number, str or timedelta, default=None
        The time between steps. By default the panel's, or the commonest gap between
        rows. Every gap must be a multiple of it.
    kinds : dict, default=None
        ``"dose"`` or ``"options"``, by treatment. By default a column of text, of
        the category dtype or with two values holds options, and any other a dose.
    ranges : dict, default=None
        ``(low, high)`` to plan within, by dose. By default, the range observed.
    scales : {"auto", "linear", "log"} or dict, default="auto"
        The scale of the outcomes and covariates, for all or by column. ``"auto"``
        takes the one under which a reading is better predicted by the one before.
        ``"log"`` allows exact zeros, but no negative training values.
    categories : dict, default=None
        The labels to encode, by treatment or static feature. By default, those seen.
    fill_values : dict, default=None
        What models read, beside a flag, for a measurement that has not been taken
        yet or a missing static number. By default, the median.

    Attributes
    ----------
    roles_ : ctplan.panel.Roles
        The roles of the training panel.
    grid_ : ctplan.panel.TimeGrid
        The time step.
    treatments_ : list
        The range (``low``, ``high``) or the ``labels`` of each treatment.
    scales_ : dict
        The scale of each outcome, covariate and static number.
    categories_ : dict
        The ``labels`` of each static feature that holds labels.

    Examples
    --------
    >>> from ctplan.datasets import TumorSimulator
    >>> panel = TumorSimulator(random_state=0).sample(20)
    >>> sequences = PanelTransformer().fit_transform(panel)
    >>> sequences.padded()["values"].shape
    torch.Size([20, 59, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "step": [Interval(Real, 0, None, closed="neither"), str, timedelta, None],
        "kinds": [Mapping, None],
        "ranges": [Mapping, None],
        "scales": [StrOptions({"auto", "linear", "log"}), Mapping],
        "categories": [Mapping, None],
        "fill_values": [Mapping, None],
    }

    def __init__(
        self,
        *,
        step: Any = None,
        kinds: Mapping[Hashable, str] | None = None,
        ranges: Mapping[Hashable, tuple[float, float]] | None = None,
        scales: str | Mapping[Hashable, str] = "auto",
        categories: Mapping[Hashable, Sequence[Any]] | None = None,
        fill_values: Mapping[Hashable, float] | None = None,
    ) -> None:
        self.step = step
        self.kinds = kinds
        self.ranges = ranges
        self.scales = scales
        self.categories = categories
        self.fill_values = fill_values

    def fit(self, X: Panel, y: None = None) -> Self:
        """Learn the time step, the treatments' kinds, the scales and the encodings.

        Parameters
        ----------
        X : Panel
            The training subjects.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._validate_params()
        panel = check_panel(X)
        self.roles_ = roles = panel.roles
        self._check_overrides()
        self.grid_ = TimeGrid.infer(panel, self.step)
        self.treatments_ = [self._fit_treatment(panel, n) for n in roles.treatments]
        self.scales_: dict[Hashable, Scale] = {}
        self.categories_: dict[Hashable, Options] = {}
        for name in roles.measured:
            self.scales_[name] = self._fit_scale(panel, name)
        for name in roles.static:
            column = panel.table[name].take(panel.first_rows)
            labels = (self.categories or {}).get(name)
            if labels is not None or holds_labels(column):
                self.categories_[name] = Options.fit(name, column, labels)
            else:
                self.scales_[name] = Scale.fit(
                    _static_numbers(panel, name),
                    np.arange(len(panel)),
                    fill_value=(self.fill_values or {}).get(name),
                )
        return self

    @property
    def units_(self) -> Units:
        """Converts plans and forecasts between the user's units and the model's.

        :meta private:
        """
        scales = (self.scales_[name] for name in self.roles_.outcomes)
        return Units(tuple(self.treatments_), tuple(scales))

    def transform(self, X: Panel | pd.DataFrame) -> Sequences:
        """Scale a panel's records and put them on the time grid.

        Parameters
        ----------
        X : Panel or pandas.DataFrame
            A table is read with the roles seen in `fit`.

        Returns
        -------
        ctplan.panel.Sequences
            One for each subject. Its ``padded`` method gives tensors and masks.
        """
        panel, roles = self.as_panel(X), self.roles_
        rows, lengths = self.grid_.rows(panel)
        values, treatments = (
            np.full((lengths.sum(), len(names)), np.nan, dtype=np.float32)
            for names in (roles.measured, roles.treatments)
        )
        for index, name in enumerate(roles.measured):
            values[rows, index] = self.scales_[name].encode(
                panel.table[name].to_numpy()
            )
        for index, treatment in enumerate(self.treatments_):
            given, column, locate = given_treatments(panel, treatment.name)
            amounts = treatment.read(column, locate)
            treatments[rows[given] + roles.lag, index] = treatment.to_codes(amounts)
        static = np.column_stack(
            [np.empty((len(panel), 0))]
            + [self._encode_static(panel, name) for name in roles.static]
        )
        ages = None
        if panel.ages is not None:
            ages = np.zeros_like(values)
            ages[rows] = panel.ages[list(roles.measured)]
        return Sequences(
            values,
            treatments,
            static.astype(np.float32),
            rows[panel.first_rows],
            lengths,
            ages,
        )

    def as_panel(self, X: Panel | pd.DataFrame) -> Panel:
        """Give a table the roles seen in `fit`, or check that a panel has them."""
        check_is_fitted(self)
        fitted = asdict(self.roles_)
        if isinstance(X, pd.DataFrame):
            return Panel(X, **fitted)
        panel = check_panel(X)
        if panel.roles == self.roles_:
            return panel
        for role, given in asdict(panel.roles).items():
            if role in ("subject", "treatments", "outcomes", "covariates", "static"):
                differs = set(given) != set(fitted[role])
            elif role == "tolerance":
                differs = None not in (given, fitted[role]) and given != fitted[role]
            else:
                differs = role in ("time", "treatment_timing") and given != fitted[role]
            if differs:
                raise ValueError(
                    f"The Panel has {role}={given!r}, but training had "
                    f"{role}={fitted[role]!r}. Build it with the same."
                )
        step = panel.roles.step
        if (
            step is not None
            and TimeGrid.infer(panel) != self.grid_
            and self.step is None
        ):
            raise ValueError(
                f"The Panel has step={step!r}, but training had {self.grid_}. "
                "Build it with the same."
            )
        # Arrays follow the order of the columns in training.
        names = ("treatments", "outcomes", "covariates", "static")
        ordered = copy.copy(panel)
        ordered.roles = replace(panel.roles, **{role: fitted[role] for role in names})
        return ordered

    def _check_overrides(self) -> None:
        roles = self.roles_
        allowed: dict[str, tuple[tuple[Hashable, ...], tuple[str, ...]]] = {
            "kinds": (roles.treatments, ("dose", "options")),
            "ranges": (roles.treatments, ()),
            "scales": (roles.measured, ("auto", "linear", "log")),
            "categories": (roles.treatments + roles.static, ()),
            "fill_values": (roles.measured + roles.static, ()),
        }
        for parameter, (names, choices) in allowed.items():
            overrides = getattr(self, parameter)
            for name in overrides if isinstance(overrides, Mapping) else ():
                if name not in names:
                    raise ValueError(
                        f"{parameter} does not apply to a column named {name!r}. "
                        f"{suggest(name, names)}"
                    )
                if choices and overrides[name] not in choices:
                    raise ValueError(
                        f"{parameter}[{name!r}] must be one of {choices}, got "
                        f"{overrides[name]!r}."
                    )

    def _fit_treatment(self, panel: Panel, name: Hashable) -> Dose | Options:
        _, column, locate = given_treatments(panel, name)
        limits = (self.ranges or {}).get(name)
        labels = (self.categories or {}).get(name)
        kind = (self.kinds or {}).get(name, None if limits is None else "dose")
        if kind == "options" or (
            kind is None and (labels is not None or holds_labels(column))
        ):
            seen = Options.fit(name, column, None)
            _check_varies(name, seen.labels)
            return seen if labels is None else Options.fit(name, column, labels)
        doses = read_numbers(name, column, locate)
        doses = doses[~np.isnan(doses)]
        ends = sorted({doses.min().item(), doses.max().item()}) if len(doses) else []
        _check_varies(name, ends)
        if kind is None and np.isin(doses, ends).all():
            return Options.fit(name, column, None)
        low, high = ends if limits is None else limits
        if not -np.inf < low < high < np.inf:
            raise ValueError(
                f"ranges[{name!r}] must be finite with low below high, got {limits}."
            )
        return Dose(name, float(low), float(high))

    def _fit_scale(self, panel: Panel, name: Hashable) -> Scale:
        values = panel.table[name].to_numpy()
        scales = self.scales
        kind = scales if isinstance(scales, str) else scales.get(name, "auto")
        if kind == "log" and (values < 0).any():
            raise ValueError(
                f"The column {name!r} is negative for "
                f"{panel.locate(int(np.argmax(values < 0)))}, so it has no log scale. "
                "Use 'auto' or 'linear' for it."
            )
        fill_value = (self.fill_values or {}).get(name)
        return Scale.fit(values, panel.row_subjects, kind, fill_value)

    def _encode_static(self, panel: Panel, name: Hashable) -> np.ndarray:
        """A missing or unknown label sets no indicator; a missing number, its flag."""
        if name in self.categories_:
            options = self.categories_[name]
            codes = options.match(panel.table[name].take(panel.first_rows))
            return codes[:, None] == np.arange(options.n_options)
        scaled = self.scales_[name].encode(_static_numbers(panel, name))
        return np.column_stack([np.nan_to_num(scaled).clip(-6, 6), np.isnan(scaled)])


def _static_numbers(panel: Panel, name: Hashable) -> np.ndarray:
    rows = panel.first_rows
    column = panel.table[name].take(rows)
    return read_numbers(name, column, lambda row: panel.locate(rows[row]))


def _check_varies(name: Hashable, values: Sequence[Any]) -> None:
    if len(values) < 2:
        raise ValueError(
            f"The treatment {name!r} never varies in training (it is always "
            f"{repr(values[0]) if values else 'empty'}), so its effect cannot be "
            "learned. Remove it from `treatments`, or add subjects treated otherwise. "
            "If an empty cell means that none was given, fill it with zero."
        )
