"""The search over treatment sequences, for many subjects at once.

Plans are tensors of shape (subjects, horizon, treatments), holding each dose as a
share of its range and each option's number.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ctplan.planning._objectives import Forecaster, Miss

Loss = Callable[[Tensor], Tensor]
"""Maps plans with an axis of candidates second to (subjects, candidates)."""

_MAX_ENUMERATED = 256
_BEAM_WIDTH = 8
_SWEEPS = 2
# In nats: a departure from usual care has to bring at least this much.
_SWITCH_COST = 1e-3
_RETRY_GAIN = 0.1
_MAX_DOSE_STEP = 0.3
_MIN_DAMPING = 1e-2
_SETTLED = 1e-4


def plan_by_forecast(
    model: Forecaster,
    state: Any,
    target: Tensor,
    usual: Tensor,
    n_options: Sequence[int],
) -> Tensor:
    """Find a plan near usual care whose forecast is nearest to the target."""
    miss = Miss.near(model, state, target, usual, accurate=False)
    plan = refine_doses(miss, usual, n_options, n_steps=10)
    plan = _retry_from_middle(miss, plan, n_options)
    miss = Miss.near(model, state, target, plan)
    plan = refine_doses(miss, plan, n_options, n_steps=3)
    if all(n_options):
        return search_options(miss.loss, plan, usual, n_options)
    if any(n_options):
        switched = search_options(
            _with_doses_refitted(miss, plan, n_options), plan, usual, n_options
        )
        switched = refine_doses(miss, switched, n_options, n_steps=8)
        before, after = miss.loss(torch.stack([plan, switched], 1)).T
        plan = switched.where((after < before - _SWITCH_COST)[:, None, None], plan)
    return plan


def _with_doses_refitted(miss: Miss, plan: Tensor, n_options: Sequence[int]) -> Loss:
    """Judge options by what would be left after a linear correction of the doses."""
    _, jacobian = _linearise(miss, plan)
    jacobian = jacobian * plan.new_tensor(n_options).eq(0).repeat(plan.shape[1])

    def loss(plans: Tensor) -> Tensor:
        residual = miss(plans).flatten(0, 1)
        slopes = jacobian.repeat_interleave(plans.shape[1], 0)
        doses = plans.flatten(0, 1).flatten(1).clamp(max=1)
        step = _bounded_step(residual, slopes, doses, residual.new_zeros(1), reach=1)
        left = residual + (slopes @ step.double()[..., None])[..., 0]
        return left.square().sum(1).view(plans.shape[:2]) / 2

    return loss


def _retry_from_middle(miss: Miss, plan: Tensor, n_options: Sequence[int]) -> Tensor:
    """Rescue plans that stalled where the response is flat, as it often is near 0."""
    loss = miss.loss(plan[:, None])[:, 0]
    if all(n_options) or (loss < _RETRY_GAIN).all():
        return plan
    middle = plan.where(plan.new_tensor(n_options) > 0, 0.5)
    retried = refine_doses(miss, middle, n_options, n_steps=8)
    better = miss.loss(retried[:, None])[:, 0] < 0.9 * loss - _RETRY_GAIN
    return retried.where(better[:, None, None], plan)


def refine_doses(
    miss: Miss, plan: Tensor, n_options: Sequence[int], n_steps: int
) -> Tensor:
    """Take damped Gauss-Newton steps, each the smallest that would close the gap."""
    if all(n_options):
        return plan
    is_dose = plan.new_tensor(n_options).eq(0).repeat(plan.shape[1])
    residual, jacobian = _linearise(miss, plan)
    damping = residual.new_full((len(plan),), 0.01)
    for _ in range(n_steps):
        doses = plan.flatten(1)
        step = _bounded_step(residual, jacobian * is_dose, doses, damping) * is_dose
        if step.abs().max() < _SETTLED:
            break
        trial = (doses + step).view_as(plan)
        trial_residual, trial_jacobian = _linearise(miss, trial)
        better = trial_residual.square().sum(1) < residual.square().sum(1)
        plan = trial.where(better[:, None, None], plan)
        residual = trial_residual.where(better[:, None], residual)
        jacobian = trial_jacobian.where(better[:, None, None], jacobian)
        damping = torch.where(better, damping / 4, (damping * 8).clamp(min=1))
    return plan


@torch.no_grad()
def search_options(
    loss: Loss, plan: Tensor, usual: Tensor, n_options: Sequence[int]
) -> Tensor:
    """Choose options by beam search, which is exhaustive when there are few plans."""
    horizon, is_option = plan.shape[1], plan.new_tensor(n_options) > 0
    cells = [
        (step, index, count)
        for step in reversed(range(horizon))
        for index, count in enumerate(n_options)
        if count
    ]
    exhaustive = math.prod(count for *_, count in cells) <= _MAX_ENUMERATED

    def best(beam: Tensor, width: int) -> Tensor:
        switches = (beam != usual[:, None])[..., is_option].sum((2, 3))
        order = (loss(beam) + _SWITCH_COST * switches).argsort(dim=1, stable=True)
        return beam.take_along_dim(order[:, :width, None, None], 1)

    for _ in range(1 if exhaustive else _SWEEPS):
        beam = plan[:, None]
        for step, index, count in cells:
            if not exhaustive and beam.shape[1] > _BEAM_WIDTH:
                beam = best(beam, _BEAM_WIDTH)
            options = torch.arange(count, device=plan.device).repeat(beam.shape[1])
            beam = beam.repeat_interleave(count, 1)
            beam[:, :, step, index] = options
        plan = best(beam, 1)[:, 0]
    return plan


def descend(
    loss: Loss, usual: Tensor, n_options: Sequence[int], n_steps: int = 100
) -> Tensor:
    """Minimise any loss by gradient descent on the doses, then search the options."""
    plan, is_dose = usual, usual.new_tensor(n_options) == 0
    if is_dose.any():
        logits = usual.logit(eps=0.02).requires_grad_()
        optimizer = torch.optim.Adam([logits], lr=0.2)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, n_steps)
        for _ in range(n_steps):
            with torch.enable_grad():
                total = loss(logits.sigmoid().where(is_dose, usual)[:, None]).sum()
            (logits.grad,) = torch.autograd.grad(total, logits)
            optimizer.step()
            schedule.step()
        plan = logits.detach().sigmoid().where(is_dose, usual)
    return search_options(loss, plan, usual, n_options) if any(n_options) else plan


@torch.enable_grad()
def _linearise(miss: Miss, plan: Tensor) -> tuple[Tensor, Tensor]:
    """One copy of the plan for each residual gives the Jacobian in one pass."""
    copies = plan[:, None].repeat(1, miss.goal.shape[-1], 1, 1).requires_grad_()
    residual = miss(copies).diagonal(dim1=1, dim2=2)
    (jacobian,) = torch.autograd.grad(residual.sum(), copies)
    return residual.detach(), jacobian.flatten(2).double()


def _bounded_step(
    residual: Tensor,
    jacobian: Tensor,
    doses: Tensor,
    damping: Tensor,
    reach: float = _MAX_DOSE_STEP,
) -> Tensor:
    """Solve for the step, pinning doses that hit a limit and sharing out the rest."""
    low = (-doses).clamp(min=-reach).double()
    high = (1 - doses).clamp(max=reach).double()
    step, free = torch.zeros_like(low), torch.ones_like(low, dtype=torch.bool)
    for _ in range(3):
        active = jacobian * free[:, None]
        gap = residual[..., None] + (jacobian - active) @ step[..., None]
        normal = active @ active.mT
        diagonal = normal.diagonal(dim1=1, dim2=2)
        diagonal += damping[:, None] * (diagonal + 1) + _MIN_DAMPING
        wanted = -(active.mT @ torch.linalg.solve(normal, gap))[..., 0]
        step = wanted.clamp(low, high).where(free, step)
        free = free & (step == wanted)
    return step.float()
