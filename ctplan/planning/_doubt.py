"""Choosing, among plans with one forecast, those that rest least on unknowns."""

import torch
from torch import Tensor

from ctplan.planning._doses import MAX_STEP, best_step
from ctplan.planning._objectives import Objective

# The fall in log-variance that would justify moving every dose by its whole range.
_PRICE = 4.0
_N_STEPS = 2
_DAMPING = 1e-3


def reduce_doubt(objective: Objective, plan: Tensor, movable: Tensor) -> Tensor:
    """Make a point or a narrow range likelier. A wide range is met anyway."""
    problem = objective.problem
    is_narrow = ((objective.high - objective.low)[:, : objective.n_targets] < 1).all(1)
    if (
        problem.doubt is None
        or problem.request.prices is not None
        or not is_narrow.any()
    ):
        return plan
    moved = plan
    for _ in range(_N_STEPS):
        measures, jacobian = objective.linearise(moved)
        lean = _newton_step(objective, moved, movable, jacobian)
        damping, radius = (
            measures.new_full((len(plan),), x) for x in (_DAMPING, MAX_STEP)
        )
        step = best_step(
            objective, moved, movable, measures, jacobian, damping, radius, lean
        )
        moved = problem.request.feasible.repair(moved + step, relaxed=True)
    return moved.where(is_narrow[:, None, None] & movable, plan)


def _newton_step(
    objective: Objective, plan: Tensor, movable: Tensor, jacobian: Tensor
) -> Tensor:
    """Step down the log-variance, in directions that leave the forecast as it is."""
    problem, size = objective.problem, objective.n_targets
    assert problem.doubt is not None
    with torch.enable_grad():
        tracked = plan[:, None].clone().requires_grad_()
        parts = problem.doubt(problem.state, tracked).flatten(2)
        unknown, noise = parts[..., objective.cells[:size]]
        (slope,) = torch.autograd.grad((unknown + noise).log().mean(1).sum(), tracked)
    free = movable.repeat(plan.shape[1])
    slope, rows = (
        (slope.flatten(1) * free).double()[..., None],
        jacobian[:, :size] * free,
    )
    normal = rows @ rows.mT + 10 * _DAMPING * torch.eye(size).to(rows)
    slope = (slope - rows.mT @ torch.linalg.solve(normal, rows @ slope))[..., 0]
    # Only the unknown share can be removed, and it is about quadratic in the doses.
    share = (unknown / (unknown + noise)).mean(1) + 1e-9
    curvature = slope.square().sum(1) / (2 * share) + 2 * _PRICE / free.sum()
    return (-slope / curvature[:, None]).view_as(plan)
