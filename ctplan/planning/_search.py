"""From a problem to its plans.

Plans are tensors of shape (subjects, horizon, treatments), holding each dose as a
share of its range and each option's number.
"""

import numpy as np
import torch
from torch import Tensor

from ctplan.panel import Dose
from ctplan.planning._choices import Loss, in_parts, search_choices
from ctplan.planning._doses import Found, linear_correction, refine_doses
from ctplan.planning._doubt import reduce_doubt
from ctplan.planning._objectives import Objective, Problem, Verdict

# In nats: what a second start, or one step's departure from usual care, must gain.
_RETRY_GAIN, _DEPARTURE_COST = 0.1, 1e-3
_AS_GOOD = 0.02
_UNSUPPORTED_COST = 1e9
_APPROACH, _RETRY, _POLISH = (0.0,) * 8, (0.0,) * 4, (0.0,) * 3
_PREFER_USUAL = (1.0, 0.5, 0.25, 0.0, 0.0, 0.0)
_PREFER_CHEAP = (1.0,) * 4 + (0.5, 0.5, 0.25, 0.1) + (0.0,) * 4
_TYPICAL_STARTS = 64
_BISECTIONS = 12


@torch.no_grad()
def plan_by_forecast(problem: Problem) -> Tensor:
    """Find the preferred plan among those whose forecast best meets the request."""
    request, feasible = problem.request, problem.request.feasible
    is_dose, is_continuous = _kinds(problem)
    plan = feasible.repair(problem.usual, relaxed=True)
    objective = Objective(problem, plan)
    if is_dose.any():
        plan = _start_within_support(objective, plan)
        # The steps that reduce doubt approach the target as well.
        pulls = _APPROACH if problem.doubt is None else _APPROACH[:4]
        found = refine_doses(objective, plan, is_dose, pulls)
        found = _retry_from_middle(objective, found, is_dose)
        plan = _move_to_preferred(objective, found, is_dose)
        plan = reduce_doubt(objective, plan, is_dose)
        for _ in range(2 if request.corridors else 1):
            objective = Objective(problem, plan, objective)
            plan = refine_doses(objective, plan, is_dose, _POLISH).plan
    if not is_continuous.all():
        plan = _choose(objective, feasible.repair(plan), is_continuous)
    return keep_supported(problem, plan)


@torch.no_grad()
def descend(problem: Problem, loss: Loss, n_steps: int = 100) -> Tensor:
    """Minimise any loss by projected gradient descent, then search the choices."""
    feasible, (is_dose, is_continuous) = problem.request.feasible, _kinds(problem)
    plan = feasible.repair(problem.usual, relaxed=True).requires_grad_()
    optimizer = torch.optim.Adam([plan], lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, n_steps)
    for _ in range(n_steps if is_dose.any() else 0):
        with torch.enable_grad():
            plan.grad = (
                torch.autograd.grad(loss(plan[:, None]).sum(), plan)[0] * is_dose
            )
        optimizer.step()
        schedule.step()
        plan.copy_(feasible.repair(plan.detach(), relaxed=True))
    plan = plan.detach()
    plan = plan if is_continuous.all() else search_choices(loss, plan, feasible)
    return keep_supported(problem, plan)


def keep_supported(problem: Problem, plan: Tensor) -> Tensor:
    """Draw any plan that is still too unusual back towards the safest one."""

    def is_supported(plan: Tensor) -> Tensor:
        surprise = problem.care.surprise(problem.context, plan[:, None])[:, 0]
        return (surprise <= problem.surprise_limit)[:, None, None]

    kept = is_supported(plan)
    if kept.all():
        return plan
    found, safest = plan.where(kept, problem.safest), problem.safest
    is_dose, _ = _kinds(problem)
    low, high = kept.float(), torch.ones_like(kept, dtype=plan.dtype)
    for _ in range(_BISECTIONS):
        share = (low + high) / 2
        blend = safest.lerp(plan, share).where(is_dose, plan.where(share > 0.5, safest))
        trial = problem.request.feasible.repair(blend)
        passes = is_supported(trial) & ~kept
        found = trial.where(passes, found)
        low, high = share.where(passes, low), high.where(passes, share)
    return found


def _kinds(problem: Problem) -> tuple[Tensor, Tensor]:
    """Say which treatments are doses, and which of those have no levels."""
    treatments, like = problem.request.feasible.treatments, problem.usual
    return (
        like.new_tensor([isinstance(t.treatment, Dose) for t in treatments]).bool(),
        like.new_tensor([t.levels is None for t in treatments]).bool(),
    )


def _start_within_support(objective: Objective, plan: Tensor) -> Tensor:
    """Where nobody is given a steady mean dose, start from a typical plan."""
    problem = objective.problem
    surprise = problem.care.surprise(problem.context, plan[:, None])[:, 0]
    if not (unusual := surprise > problem.surprise_limit).any():
        return plan
    shared = torch.Generator().manual_seed(0)
    draws = torch.rand(_TYPICAL_STARTS, *plan.shape[1:], generator=shared).to(plan)
    contexts = problem.context.repeat_interleave(_TYPICAL_STARTS, 0)
    typical = problem.care.sample(contexts, draws.repeat(len(plan), 1, 1))
    typical = problem.request.feasible.repair(
        typical.unflatten(0, (len(plan), -1)), True
    )
    totals = in_parts(
        lambda plans: objective.judge(objective.measures(plans)).total, typical
    )
    best = typical.take_along_dim(totals.argmin(1)[:, None, None, None], 1)[:, 0]
    return best.where(unusual[:, None, None], plan)


def _retry_from_middle(objective: Objective, found: Found, is_dose: Tensor) -> Found:
    """Rescue plans that stalled where the response is flat, as it often is near 0."""
    (plan, measures), before = found, objective.total(found.measures)
    if not (misses := before >= _RETRY_GAIN).any():
        return found
    problem, middle = objective.problem, plan.where(~is_dose, 0.5)
    probes = torch.stack([middle, plan.maximum(middle), plan.minimum(middle)], 1)
    probes = problem.request.feasible.repair(probes, relaxed=True)
    excess = objective.excess(measures[:, None])
    # If no probe moves the right way, the target is simply out of reach.
    moves = objective.excess(objective.measures(probes)) - excess
    helps = (moves * excess).sum(2) < -_RETRY_GAIN
    rows = np.flatnonzero((misses & helps.any(1)).cpu())
    if not len(rows):
        return found
    if len(rows) < len(plan) and problem.select is not None:
        objective = Objective(problem.select(rows), objective.reference[rows])
    else:
        rows = np.arange(len(plan))
    retried = refine_doses(objective, probes[rows, 0], is_dose, _RETRY)
    better = objective.total(retried.measures) < before[rows] - _RETRY_GAIN
    plan, measures = plan.clone(), measures.clone()
    plan[rows] = retried.plan.where(better[:, None, None], plan[rows])
    measures[rows] = retried.measures.where(better[:, None], measures[rows])
    return Found(plan, measures)


def _move_to_preferred(objective: Objective, found: Found, is_dose: Tensor) -> Tensor:
    """Move among equally good plans. The shortest steps to a point need no more."""
    is_priced = objective.problem.request.prices is not None
    if objective.is_point.all() and not is_priced:
        return found.plan
    moved = refine_doses(
        objective, found.plan, is_dose, _PREFER_CHEAP if is_priced else _PREFER_USUAL
    )
    loss = objective.total(moved.measures) - objective.total(found.measures)
    # In a batch that mixes points and ranges, a point's plan is as it would be alone.
    moves = (loss < _AS_GOOD) & (is_priced | ~objective.is_point.all(1))
    return moved.plan.where(moves[:, None, None], found.plan)


def _choose(objective: Objective, plan: Tensor, is_continuous: Tensor) -> Tensor:
    """Search the options and levels, allowing for what the doses can make up."""
    problem = objective.problem

    def loss(plans: Tensor, measures: Tensor | None = None) -> Tensor:
        measures = objective.measures(plans) if measures is None else measures
        verdict = Verdict(
            objective.target_loss(measures), objective.judge(measures).breach
        )
        return verdict.total + _DEPARTURE_COST * _departure(
            problem, plans, ~is_continuous
        )

    def strict_loss(plans: Tensor) -> Tensor:
        # Without doses, a slight breach of support could not be drawn back a little.
        measures = objective.measures(plans)
        surprise = measures[..., -1].square() - 1
        breaks = surprise > problem.surprise_limit[:, None]
        return loss(plans, measures) + _UNSUPPORTED_COST * breaks

    if not is_continuous.any():
        return search_choices(strict_loss, plan, problem.request.feasible)
    plan = refine_doses(objective, plan, is_continuous, _POLISH).plan
    correct = linear_correction(objective, plan, is_continuous)
    switched = search_choices(
        lambda plans: loss(plans, correct(objective.measures(plans))),
        plan,
        problem.request.feasible,
    )
    switched = refine_doses(objective, switched, is_continuous, _APPROACH).plan
    plan, switched = (keep_supported(problem, each) for each in (plan, switched))
    before, after = loss(torch.stack([plan, switched], 1)).T
    return switched.where((after < before)[:, None, None], plan)


def _departure(problem: Problem, plans: Tensor, counted: Tensor) -> Tensor:
    """Measure plans by their distance from usual care, or by their cost."""
    request = problem.request
    if request.prices is None:
        return ((plans - problem.usual[:, None]).square().clamp(max=1) * counted).sum(
            (2, 3)
        )
    treatments = request.feasible.treatments
    codes = plans.cpu().numpy()
    amounts = [
        t.treatment.to_values(codes[..., i]) - t.treatment.low
        for i, t in enumerate(treatments)
    ]
    dearest = np.abs(request.prices * [t.span for t in treatments]).max() or 1.0
    return problem.tensor(np.stack(amounts, -1).sum(axis=2) @ request.prices / dearest)
