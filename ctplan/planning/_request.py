"""A planning question, checked and put on the model's scales."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ctplan.panel import Options, Panel, PanelTransformer, suggest
from ctplan.planning._constraints import Constraint, Corridor
from ctplan.planning._feasible import Feasible
from ctplan.planning._targets import Limits, read_range, read_target

NO_TARGET = object()


class Passage(NamedTuple):
    """A corridor, with the chance of staying in it that is asked for."""

    limits: Limits
    probability: float


@dataclass(frozen=True)
class Request:
    """What to reach, and within which limits. Indexing selects subjects."""

    target: Limits
    corridors: tuple[Passage, ...]
    feasible: Feasible
    prices: np.ndarray | None
    """The cost of a unit of each treatment, if the cheapest plan is preferred."""

    @classmethod
    def read(
        cls,
        transformer: PanelTransformer,
        history: Panel,
        horizon: int,
        target: Any,
        constraints: Any = (),
        prefer: str | Mapping[Hashable, float] = "usual",
    ) -> Self:
        """Read the user's arguments. The limits on outcomes stay in their units."""
        given = constraints if isinstance(constraints, Iterable) else [constraints]
        listed = [constraint for constraint in given if constraint is not None]
        if strays := [c for c in listed if not isinstance(c, Constraint | Corridor)]:
            raise TypeError(
                f"constraints must be a list of objects from ctplan.constraints, got "
                f"{strays[0]!r}."
            )
        on_treatments = [c for c in listed if isinstance(c, Constraint)]
        return cls(
            Limits.empty(history, horizon)
            if target is NO_TARGET
            else read_target(history, target, horizon),
            tuple(
                _passage(history, horizon, c) for c in listed if isinstance(c, Corridor)
            ),
            Feasible.build(transformer, history, horizon, on_treatments),
            _prices(transformer, prefer),
        )

    @property
    def horizon(self) -> int:
        return self.target.low.shape[1]

    @property
    def n_limits(self) -> int:
        """The number of forecast cells with a target or a corridor."""
        limits = [self.target, *(corridor.limits for corridor in self.corridors)]
        return sum(int(np.count_nonzero(~np.isnan(each.low[0]))) for each in limits)

    def scaled(self, transformer: PanelTransformer) -> Self:
        """Put the limits on outcomes on the model's scale."""
        return self._with_limits(
            lambda limits: Limits(*transformer.units_.encode_limits(*limits))
        )

    def __getitem__(self, subjects: np.ndarray) -> Self:
        chosen = self._with_limits(
            lambda limits: Limits(*(end[subjects] for end in limits))
        )
        return replace(chosen, feasible=self.feasible[subjects])

    def _with_limits(self, change: Callable[[Limits], Limits]) -> Self:
        corridors = tuple(
            Passage(change(c.limits), c.probability) for c in self.corridors
        )
        return replace(self, target=change(self.target), corridors=corridors)


def _passage(history: Panel, horizon: int, corridor: Corridor) -> Passage:
    name, outcomes = corridor.outcome, history.roles.outcomes
    if name not in outcomes:
        raise ValueError(
            f"Corridor names {name!r}, which is not an outcome. "
            f"{suggest(name, outcomes)} To limit a treatment, use Bounds."
        )
    if not 0 < corridor.probability < 1:
        raise ValueError(
            f"A Corridor's probability must be between 0 and 1, got "
            f"{corridor.probability!r}."
        )
    limits = Limits.empty(history, horizon)
    ends = read_range(history, name, corridor.low, corridor.high, "Corridor")
    for table, end in zip(limits, ends, strict=True):
        table[:, :, outcomes.index(name)] = end[:, None]
    return Passage(limits, corridor.probability)


def _prices(transformer: PanelTransformer, prefer: Any) -> np.ndarray | None:
    treatments = {treatment.name: treatment for treatment in transformer.treatments_}
    amounts = [
        name
        for name, treatment in treatments.items()
        if not isinstance(treatment, Options) or treatment.is_numeric
    ]
    if isinstance(prefer, Mapping):
        for name, price in prefer.items():
            if name not in amounts or not np.isfinite(price):
                raise ValueError(
                    f"prefer must give finite prices for treatments that are amounts, "
                    f"but has {name!r}: {price!r}. {suggest(name, amounts)}"
                )
    elif prefer == "cheapest":
        prefer = {n: 1 / (treatments[n].high - treatments[n].low) for n in amounts}
    elif prefer == "usual":
        return None
    else:
        raise ValueError(
            f"prefer must be 'usual', 'cheapest' or a dict of prices, got {prefer!r}."
        )
    return np.array([prefer.get(name, 0.0) for name in treatments], dtype=float)
