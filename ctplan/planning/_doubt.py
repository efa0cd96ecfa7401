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
        measures, jacobian, lean = _newton_step(objective, moved, movable)
        damping, radius = (
            measures.new_full((len(plan),), x) for x in (_DAMPING, MAX_STEP)
        )
        step = best_step(
            objective, moved, movable, measures, jacobian, damping, radius, lean
        )
        moved = problem.request.feasible.repair(moved + step, relaxed=True)
    return moved.where(is_narrow[:, None, None] & movable, plan)


def _newton_step(
    objective: Objective, plan: Tensor, movable: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Step down the log-variance, in directions that leave the forecast as it is.

    The measures and their Jacobian come first, since the same rollout gives them.
    """
    problem, size, shares = objective.problem, objective.n_targets, []

    def follow(plans: Tensor) -> tuple[Tensor, Tensor]:
        assert problem.doubt is not None
        parts = problem.doubt(problem.state, plans)
        unknown, noise = parts[1:].flatten(3)[..., objective.cells[:size]]
        shares.append((unknown / (unknown + noise)).detach()[:, -1].mean(1))
        return parts[0], (unknown + noise).log().mean(2)

    measures, jacobian = objective.linearise(plan, follow)
    free = movable.repeat(plan.shape[1])
    slope, rows = (jacobian[:, -1] * free)[..., None], jacobian[:, :size] * free
    normal = rows @ rows.mT + 10 * _DAMPING * torch.eye(size).to(rows)
    slope = (slope - rows.mT @ torch.linalg.solve(normal, rows @ slope))[..., 0]
    # Only the unknown share can be removed, and it is about quadratic in the doses.
    curvature = slope.square().sum(1) / (2 * shares[0] + 2e-9) + 2 * _PRICE / free.sum()
    step = (-slope / curvature[:, None]).view_as(plan)
    return measures[:, :-1], jacobian[:, :-1], step
