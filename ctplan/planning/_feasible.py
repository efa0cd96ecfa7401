"""All the constraints on a plan's treatments, checked against each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ctplan.panel import Dose, Options, Panel, PanelTransformer, last_given, suggest
from ctplan.planning._allowed import Allowed
from ctplan.planning._constraints import Constraint


@dataclass(frozen=True)
class Feasible:
    """The plans that are allowed, as the search sees them: in codes."""

    treatments: tuple[Allowed, ...]

    @classmethod
    def build(
        cls,
        transformer: PanelTransformer,
        history: Panel,
        horizon: int,
        constraints: Sequence[Constraint],
    ) -> Self:
        names = history.roles.treatments
        for constraint in constraints:
            if constraint.name not in names:
                raise ValueError(
                    f"{type(constraint).__name__} names {constraint.name!r}, which is "
                    f"not a treatment. {suggest(constraint.name, names)} To limit an "
                    "outcome, use Corridor."
                )
        return cls(
            tuple(
                _combine(transformer, history, horizon, treatment, constraints)
                for treatment in transformer.treatments_
            )
        )

    def __getitem__(self, subjects: np.ndarray) -> Self:
        return type(self)(tuple(allowed[subjects] for allowed in self.treatments))

    @property
    def choices(self) -> list[np.ndarray | None]:
        """The codes that each treatment can take, or None if it is continuous."""
        return [
            None if each.levels is None else each.treatment.to_codes(each.levels)
            for each in self.treatments
        ]

    def box(self) -> np.ndarray:
        """Return the lowest and highest codes, as two stacked plans."""
        ends = [
            each.treatment.to_codes(np.array([each.low, each.high]))
            for each in self.treatments
        ]
        return np.stack(ends, axis=-1)

    def links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return rows, lows and highs that bound sums and changes of dose codes."""
        (size, horizon), count = self.treatments[0].low.shape, len(self.treatments)
        rows = [np.empty((0, horizon * count))]
        lows, highs = [np.empty((size, 0))], [np.empty((size, 0))]
        for index, each in enumerate(self.treatments):
            cells = np.eye(horizon * count)[index::count]
            if isinstance(each.treatment, Options):
                continue
            if np.isfinite(each.max_change).any():
                limit = np.repeat(each.max_change[:, None] / each.span, horizon - 1, 1)
                rows, lows, highs = (
                    [*rows, np.diff(cells, axis=0)],
                    [*lows, -limit],
                    [*highs, limit],
                )
            if np.isfinite(each.budget).any():
                limit = (
                    each.budget[:, None] - horizon * each.treatment.low
                ) / each.span
                rows.append(cells.sum(axis=0, keepdims=True))
                lows, highs = [*lows, np.full_like(limit, -np.inf)], [*highs, limit]
        return np.concatenate(rows), np.column_stack(lows), np.column_stack(highs)

    def repair(self, plans: Tensor, relaxed: bool = False) -> Tensor:
        """Move plans, with or without an axis of candidates, into the allowed set.

        If `relaxed`, a dose may fall between its levels.
        """
        values = self._values(plans.cpu().numpy(), relaxed)
        pairs = zip(self.treatments, values, strict=True)
        codes = np.stack([each.treatment.to_codes(part) for each, part in pairs], -1)
        return torch.from_numpy(codes).to(plans).view_as(plans)

    def decode(self, plans: np.ndarray) -> dict[Hashable, np.ndarray]:
        """Return plans in the user's units, where the constraints hold exactly."""
        pairs = zip(self.treatments, self._values(plans, relaxed=False), strict=True)
        return {each.treatment.name: each.treatment.write(v[:, 0]) for each, v in pairs}

    def _values(self, plans: np.ndarray, relaxed: bool) -> list[np.ndarray]:
        plans, values = plans.reshape(len(plans), -1, *plans.shape[-2:]), []
        for index, each in enumerate(self.treatments):
            proposed = each.treatment.to_values(plans[..., index])
            if relaxed and isinstance(each.treatment, Dose):
                each = replace(each, levels=None)
            values.append(each.repair(proposed))
        return values


def _combine(
    transformer: PanelTransformer,
    history: Panel,
    horizon: int,
    treatment: Dose | Options,
    constraints: Sequence[Constraint],
) -> Allowed:
    own = [
        constraint for constraint in constraints if constraint.name == treatment.name
    ]
    last = last_given(history, treatment) if own else np.full(len(history), np.nan)

    def combined(constraints: Sequence[Constraint]) -> tuple[Allowed, np.ndarray]:
        allowed = Allowed.unlimited(treatment, last, horizon)
        for constraint in constraints:
            constraint.restrict(allowed, history, transformer.grid_)
        return allowed, allowed.tighten()

    allowed, possible = combined(own)
    if possible.all():
        return allowed
    subject = int(possible.argmin())
    # Drop each constraint that the conflict does not need.
    for constraint in list(own):
        others = [other for other in own if other is not constraint]
        if not combined(others)[1][subject]:
            own = others
    given = (
        "" if np.isnan(last[subject]) else f", and its last value was {last[subject]:g}"
    )
    seen = getattr(treatment, "labels", f"{treatment.low:g} to {treatment.high:g}")
    raise ValueError(
        f"No plan for subject {history.subjects[[subject]].tolist()[0]!r} can satisfy "
        f"{' together with '.join(map(_describe, own))}. {treatment.name!r} can take "
        f"{seen}{given}. Loosen or remove {'one of them' if len(own) > 1 else 'it'}."
    )


def _describe(constraint: Constraint) -> str:
    """A constraint as it was written, with long arguments left out."""
    texts = (repr(value) for value in vars(constraint).values())
    arguments = (
        text if len(text) < 40 and "\n" not in text else "..." for text in texts
    )
    return f"{type(constraint).__name__}({', '.join(arguments)})"
