"""How well a plan answers a request, by a model's forecast."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.special import log_ndtr, ndtr

from ctplan.planning._calibration import Calibration, chance_within
from ctplan.planning._request import Request

# Plans whose chances of meeting a range differ by less than this are equally good.
_CHANCE_TOLERANCE = 0.005
# How much more a breach of a corridor or of support weighs than the whole miss.
BREACH_WEIGHT = 100.0
_SPARE_CHANCE = 0.01
_SPARE_SUPPORT = 0.98

Follow = Callable[[Tensor], tuple[Tensor, Tensor]]
"""Gives plans' outcomes, and one further measure of each plan."""


class Forecaster(Protocol):
    """What planning needs of a model. Outcomes come with a standard deviation."""

    def encode(self, **tensors: Tensor) -> Any:
        """Reduce padded histories to states."""

    def rollout(self, state: Any, treatments: Tensor) -> tuple[Tensor, Tensor]:
        """Follow several plans a subject, quickly and differentiably."""

    def forecast(self, state: Any, treatments: Tensor) -> tuple[Tensor, ...]:
        """Forecast one plan a subject accurately, and give its quick rollout last."""


class Care(Protocol):
    """What planning needs of a model of usual care."""

    def surprise(self, context: Tensor, treatments: Tensor) -> Tensor:
        """Say how unusual each of several plans is, differentiably."""

    def likeliest(self, context: Tensor, horizon: int) -> Tensor:
        """Return the least unusual plan."""

    def sample(self, context: Tensor, draws: Tensor) -> Tensor:
        """Turn uniform draws, shaped like plans, into plans such as are given."""


@dataclass(frozen=True)
class Problem:
    """A request for some subjects, with the models that judge its plans."""

    request: Request
    model: Forecaster
    state: Any
    calibration: Calibration
    care: Care
    context: Tensor
    usual: Tensor
    max_surprise: float
    doubt: Callable[[Any, Tensor], Tensor] | None = None
    """Plans' outcomes, and their variance from not knowing a subject and from noise."""
    select: Callable[[np.ndarray], "Problem"] | None = None
    """Poses the problem again for some of its subjects."""

    @cached_property
    def safest(self) -> Tensor:
        """The least unusual plan that the constraints allow."""
        likeliest = self.care.likeliest(self.context, self.usual.shape[1])
        return self.request.feasible.repair(likeliest)

    @cached_property
    def surprise_limit(self) -> Tensor:
        """The floor on support, eased where the constraints alone would break it."""
        forced = self.care.surprise(self.context, self.safest[:, None])[:, 0]
        return self.max_surprise + forced * (forced > self.max_surprise)

    @cached_property
    def errors(self) -> np.ndarray:
        return self.calibration.even_sample(self.usual.shape[1])

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(np.array(array, dtype=float), device=self.usual.device)


class Verdict(NamedTuple):
    """Half the squared excess over the target's limits, and over the other limits."""

    miss: Tensor
    breach: Tensor

    @property
    def total(self) -> Tensor:
        # The logarithm keeps even a very distant target from outweighing a breach.
        return self.miss.log1p() + BREACH_WEIGHT * self.breach


class Objective:
    """Limits on a few measures of a plan, which is as good as any if it meets them.

    The measures are the forecasts of the targeted cells and of the corridors' cells,
    in standard deviations, and then the plan's surprise. The deviations are held at
    those of a reference plan, so that no plan can gain on a distant target just by
    being unpredictable. At the reference, the quick rollout is corrected to agree with
    the model's full forecast.
    """

    @torch.no_grad()
    def __init__(
        self, problem: Problem, reference: Tensor, earlier: "Objective | None" = None
    ) -> None:
        self.problem, self.reference, request = problem, reference, problem.request
        mean, std, path = problem.model.forecast(problem.state, reference)
        self.mean, self.std = mean.double(), std.double()
        self.offset = self.mean - path
        levels = problem.calibration.quantile(
            special.ndtr([-1, 0, 1]), reference.shape[1]
        )
        below, median, above = problem.tensor(levels)
        spread = ((above - below) / 2).clamp(min=1e-3)

        cells = np.flatnonzero(~np.isnan(request.target.low[0]))
        self.n_targets = len(cells)
        low, high = (problem.tensor(end) / self.std for end in request.target)
        self.is_point = (low == high).flatten(1)[:, cells]
        shift = median * (low != high)
        self.target = [
            ((end - shift) / spread).flatten(1)[:, cells] for end in (low, high)
        ]
        parts = [(cells, *_equally_good(*self.target))]

        self.margins = []
        for number, (limits, _) in enumerate(request.corridors):
            margin = self._margin(number, earlier)
            self.margins.append(margin)
            own = np.flatnonzero(~np.isnan(limits.low[0]))
            tails = problem.calibration.quantile(
                special.ndtr([-margin, margin]), mean.shape[1]
            )
            low, high = (
                problem.tensor(limits) / self.std - problem.tensor(tails)
            ) / spread
            middle = (low + high).nan_to_num() / 2
            low, high = low.where(low <= high, middle), high.where(low <= high, middle)
            parts.append((own, low.flatten(1)[:, own], high.flatten(1)[:, own]))

        self.cells = torch.from_numpy(np.concatenate([part[0] for part in parts]))
        self.units = (self.std * spread).flatten(1)[:, self.cells]
        ceiling = (_SPARE_SUPPORT * problem.surprise_limit.double() + 1).sqrt()[:, None]
        self.low = torch.cat([*(part[1] for part in parts), -torch.inf * ceiling], 1)
        self.high = torch.cat([*(part[2] for part in parts), ceiling], 1)

    def forecasts(self, plans: Tensor) -> Tensor:
        """Return the measures other than surprise, as (subjects, plans, cells)."""
        return self._in_units(self.problem.model.rollout(self.problem.state, plans)[0])

    def surprise(self, plans: Tensor) -> Tensor:
        total = self.problem.care.surprise(self.problem.context, plans)
        return (total.double() + 1).sqrt()[..., None]

    @torch.inference_mode()
    def measures(self, plans: Tensor) -> Tensor:
        return torch.cat([self.forecasts(plans), self.surprise(plans)], -1)

    def excess(self, measures: Tensor) -> Tensor:
        return measures - measures.clamp(self.low[:, None], self.high[:, None])

    def judge(self, measures: Tensor) -> Verdict:
        """Judge measures of shape (subjects, plans, measures)."""
        halves = (self.excess(measures).square() / 2).tensor_split([self.n_targets], -1)
        return Verdict(*(half.sum(-1) for half in halves))

    def total(self, measures: Tensor) -> Tensor:
        """Judge one plan's measures for each subject; lower is better."""
        return self.judge(measures[:, None]).total[:, 0]

    def target_loss(self, measures: Tensor) -> Tensor:
        """The target's negative log-likelihood, with its cells taken as independent."""
        low, high = (
            end[:, None] - measures[..., : self.n_targets] for end in self.target
        )
        # Mirrored into the lower tail, where small chances keep their precision.
        near, far = torch.minimum(high, -low), torch.minimum(low, -high)
        inside = (
            log_ndtr(near)
            + (-(log_ndtr(far) - log_ndtr(near)).expm1()).clamp(min=1e-300).log()
        )
        return torch.where(self.is_point[:, None], low.square() / 2, -inside).sum(-1)

    @torch.enable_grad()
    def linearise(
        self, plan: Tensor, follow: Follow | None = None
    ) -> tuple[Tensor, Tensor]:
        """One copy of the plan for each cell gives the Jacobian in one pass.

        `follow` stands in for the rollout, and its own measure is put last.
        """
        _, firsts, owners = np.unique(
            self.cells, return_index=True, return_inverse=True
        )
        size, n_others = len(firsts), 1 if follow is None else 2
        copies = plan[:, None].repeat(1, size + n_others, 1, 1).requires_grad_()
        others = [self.surprise(copies[:, -1:])[:, 0]]
        if follow is None:
            forecasts = self.forecasts(copies[:, :-1])
        else:
            outcomes, own = follow(copies[:, :-1])
            forecasts = self._in_units(outcomes)
            others.append(own[:, -1:])
        forecasts = forecasts[:, np.arange(size), firsts]
        measures = torch.cat([forecasts, *reversed(others)], 1)
        (jacobian,) = torch.autograd.grad(measures.sum(), copies)
        rows = np.append(owners, [-1, -2][:n_others])
        return measures.detach()[:, rows], jacobian.flatten(2).double()[:, rows]

    def _in_units(self, outcomes: Tensor) -> Tensor:
        corrected = (outcomes + self.offset[:, None]).flatten(2)
        return corrected[..., self.cells] / self.units[:, None]

    def _margin(self, number: int, earlier: "Objective | None") -> np.ndarray:
        """Choose how far, as a normal score, each step stays inside a corridor.

        The chance is for all steps at once. The margin starts as if they were
        independent, and is then corrected by the chance that the reference plan has.
        """
        limits, probability = self.problem.request.corridors[number]
        wanted = probability + min(_SPARE_CHANCE, (1 - probability) / 4)
        widest = special.ndtri((1 + wanted ** (1 / limits.low.shape[1])) / 2)
        if earlier is None:
            return np.full(len(limits.low), (widest + special.ndtri(wanted)) / 2)
        mean, std = self.mean.cpu().numpy(), self.std.cpu().numpy()
        chance = chance_within(limits, mean, std, self.problem.errors)
        gain = special.ndtri(wanted) - special.ndtri(chance.clip(1e-3, 1 - 1e-3))
        return np.clip(earlier.margins[number] + gain, special.ndtri(wanted), widest)


def _equally_good(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """Narrow limits to the means whose chance of meeting them is about the best."""
    width = (high - low).clamp(max=20)
    enough = (2 * ndtr(width / 2) - 1) * (1 - _CHANCE_TOLERANCE)
    outer, inner = torch.zeros_like(width), width / 2
    for _ in range(24 if width.any() else 0):
        margin = (outer + inner) / 2
        meets = ndtr(margin) - ndtr(margin - width) >= enough
        outer, inner = outer.where(meets, margin), margin.where(meets, inner)
    return low + inner, high - inner
