"""Following a planner that plans again after each observation."""

from typing import Any, NamedTuple

import numpy as np

from ctplan.panel import Panel
from ctplan.planning import At, Budget, Fixed, Hold


class Replanned(NamedTuple):
    """What happened under replanning.

    Attributes
    ----------
    records : Panel
        The histories, continued as they would have been written down.
    treatments : ndarray of shape (n_subjects, horizon, n_treatments)
        The first step of each plan.
    outcomes : ndarray of shape (n_subjects,)
        The true outcome at the end, with a second axis if there are several.
    """

    records: Panel
    treatments: np.ndarray
    outcomes: np.ndarray


def replan(
    planner: Any,
    simulator: Any,
    history: Panel,
    target: Any,
    horizon: int,
    *,
    constraints: Any = (),
    random_state: int = 0,
    **options: Any,
) -> Replanned:
    """Give the first step of a plan, observe, and plan the remaining steps again.

    Parameters
    ----------
    planner : planner
        A fitted planner.
    simulator : ctplan.datasets.Simulator
        The one that sampled the history.
    history : Panel
        Each subject up to its origin.
    target, constraints : object or callable
        As in ``plan``. What depends on the step, as ``At``, ``Hold``, ``Budget`` and
        ``Fixed`` do, must come from a function. It gets the treatments given so far,
        of shape (n_subjects, n_steps, n_treatments), and returns what is left.
    horizon : int
        The number of steps until the target is due.
    random_state : int, default=0
        Seeds the noise.
    **options
        Passed to ``plan``.

    Returns
    -------
    Replanned

    Examples
    --------
    >>> from ctplan import DummyPlanner
    >>> from ctplan.datasets import FeedbackSimulator
    >>> simulator = FeedbackSimulator(random_state=0)
    >>> planner = DummyPlanner(random_state=0).fit(simulator.sample(20))
    >>> replan(planner, simulator, simulator.sample(5), 0.0, 2).outcomes.shape
    (5,)
    """
    plain = list(target.values()) if isinstance(target, dict) else [target]
    plain += (
        list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    )
    if stepped := [x for x in plain if isinstance(x, At | Hold | Budget | Fixed)]:
        raise ValueError(
            f"{type(stepped[0]).__name__} changes as the steps go by. Pass a function "
            "of the treatments given so far that returns what is left of it."
        )
    names, records = list(history.roles.treatments), history
    given = np.empty((len(history), 0, len(names)))
    for remaining in range(horizon, 0, -1):
        aim, limits = (x(given) if callable(x) else x for x in (target, constraints))
        plan = planner.plan(records, aim, remaining, constraints=limits, **options)
        first = plan.treatments[names].to_numpy(dtype=float)[::remaining]
        given = np.concatenate([given, first[:, None]], axis=1)
        records = simulator.extend(history, given, random_state=random_state)
    outcomes = simulator.outcomes(history, given, n_draws=1, random_state=random_state)
    return Replanned(records, given, outcomes[:, 0])
