"""The search over doses: a sequence of linearised problems."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ctplan.planning._objectives import BREACH_WEIGHT, Objective
from ctplan.planning._quadratic import nearest_within

MAX_STEP = 0.3
_MIN_DAMPING = 1e-2
_CORRECTIONS = 6
_SETTLED = 1e-4
_SAVING_STEP = 0.5


class Found(NamedTuple):
    """A plan for each subject, with its measures."""

    plan: Tensor
    measures: Tensor


def refine_doses(
    objective: Objective, plan: Tensor, movable: Tensor, pulls: Sequence[float]
) -> Found:
    """Take damped Gauss-Newton steps, each the smallest that would meet the limits.

    There is one step for each of `pulls`, which says how far that step also leans
    towards the preferred plan, whatever that costs. Only `movable` treatments change.
    """
    feasible = objective.problem.request.feasible
    measures, jacobian = objective.linearise(plan)
    damping = measures.new_full((len(plan),), 0.01)
    radius = torch.full_like(damping, MAX_STEP)
    for number, pull in enumerate(pulls):
        lean = pull * _towards_preferred(objective, plan)
        step = best_step(
            objective, plan, movable, measures, jacobian, damping, radius, lean
        )
        trial = feasible.repair(plan + step, relaxed=True).where(movable, plan)
        if (trial - plan).abs().max() < _SETTLED:
            if not any(pulls[number + 1 :]):
                break
            continue
        if number + 1 < len(pulls):
            trial_measures, trial_jacobian = objective.linearise(trial)
        else:
            trial_measures = objective.measures(trial[:, None])[:, 0]
            trial_jacobian = jacobian
        before, after = objective.judge(
            torch.stack([measures, trial_measures], 1)
        ).total.T
        better = (after < before + 1e-12) | (pull > 0)
        plan = trial.where(better[:, None, None], plan)
        measures = trial_measures.where(better[:, None], measures)
        jacobian = trial_jacobian.where(better[:, None, None], jacobian)
        if not pull:
            damping = torch.where(better, damping / 4, (damping * 8).clamp(min=1))
            shorter = step.flatten(1).abs().amax(1) / 2
            radius = (1.5 * radius).clamp(max=MAX_STEP).where(better, shorter)
    return Found(plan, measures)


def linear_correction(
    objective: Objective, plan: Tensor, movable: Tensor
) -> Callable[[Tensor], Tensor]:
    """Estimate, for other plans' measures, what refitting the doses would make them."""
    _, jacobian = objective.linearise(plan)
    slopes = jacobian[:, : objective.n_targets] * movable.repeat(plan.shape[1])
    problem, doses = objective.problem, plan.flatten(1)
    low, high = (problem.tensor(problem.request.feasible.box()).flatten(2) - doses)[
        :, :, None
    ]
    # Damped, or a measure that doses barely move would throw them to their limits.
    normal = slopes @ slopes.mT + torch.eye(objective.n_targets).to(slopes)
    inverse = torch.linalg.solve(normal, slopes).mT

    def correct(measures: Tensor) -> Tensor:
        step = measures.new_zeros(*measures.shape[:2], doses.shape[1])
        for _ in range(_CORRECTIONS):
            moved = measures + step @ jacobian.mT
            gap = moved.clamp(objective.low[:, None], objective.high[:, None]) - moved
            step = (step + gap[..., : objective.n_targets] @ inverse.mT).clamp(
                low, high
            )
            step = step * movable.repeat(plan.shape[1])
        # A dose's surprise is far from linear, so its slope is not trusted.
        return torch.cat(
            [(measures + step @ jacobian.mT)[..., :-1], measures[..., -1:]], -1
        )

    return correct


def best_step(
    objective: Objective,
    plan: Tensor,
    movable: Tensor,
    measures: Tensor,
    jacobian: Tensor,
    damping: Tensor,
    radius: Tensor,
    lean: Tensor,
) -> Tensor:
    """Solve the linearised problem, within the constraints and a trust region."""
    problem, doses = objective.problem, plan.flatten(1).double()
    free = movable.repeat(plan.shape[1])
    box = problem.tensor(problem.request.feasible.box()).flatten(2) - doses
    box = box.clamp(-radius[:, None], radius[:, None]) * free
    links, *ends = map(problem.tensor, problem.request.feasible.links())
    limits = [
        torch.cat([own - measures, end - doses @ links.T], 1)
        for own, end in zip((objective.low, objective.high), ends, strict=True)
    ]
    miss = objective.judge(measures[:, None]).miss
    is_target = (
        torch.arange(measures.shape[1], device=plan.device) < objective.n_targets
    )
    weights = torch.where(is_target, 1, BREACH_WEIGHT * (1 + miss))
    curvature = (jacobian * free)[:, is_target].square().sum((1, 2))[:, None]
    # A target beyond the trust region pulls no harder than one at its edge.
    distance = (2 * miss / (curvature + _MIN_DAMPING)).sqrt()
    reach = (radius[:, None] * free.sum().sqrt()).clamp(min=1e-9)
    resistance = damping[:, None] + (distance / reach - 1).clamp(min=0)
    weights = weights / (resistance * (curvature + _MIN_DAMPING) + _MIN_DAMPING)
    step = nearest_within(
        lean.flatten(1).double(),
        (box[0], box[1]),
        torch.cat([jacobian, links.expand(len(plan), -1, -1)], 1),
        (limits[0], limits[1]),
        torch.cat([weights, torch.full_like(ends[0], torch.inf)], 1),
    )
    return step.float().view_as(plan)


def _towards_preferred(objective: Objective, plan: Tensor) -> Tensor:
    request = objective.problem.request
    if request.prices is None:
        return objective.problem.usual - plan
    slopes = plan.new_tensor(
        request.prices * [t.span for t in request.feasible.treatments]
    )
    return (-_SAVING_STEP * slopes / slopes.abs().max().clamp(min=1e-30)).expand_as(
        plan
    )
