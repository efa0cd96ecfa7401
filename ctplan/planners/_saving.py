"""What a planner's file holds: what was learned, and nothing of any one subject."""

from typing import Any

import numpy as np
import torch
from sklearn.base import clone

from ctplan import persistence
from ctplan.nn.care import UsualCare
from ctplan.nn.layout import Layout
from ctplan.panel import Dose, Options, PanelTransformer, Roles, Scale, TimeGrid
from ctplan.planners._support import Support
from ctplan.planning import Calibration

_PARTS = (Calibration, Dose, Layout, Options, PanelTransformer, Roles, Scale, TimeGrid)
_OF_TRANSFORMER = ("roles_", "grid_", "treatments_", "scales_", "categories_")
_OF_PLANNER = ("layout_", "cohort_care_", "max_std_", "calibration_")


def save(planner: Any, path: persistence.Location) -> None:
    content = {
        "planner": planner,
        "transformer": {n: getattr(planner.transformer_, n) for n in _OF_TRANSFORMER},
        "fitted": {name: getattr(planner, name) for name in _OF_PLANNER},
        "care": weights_of(planner.support_.care),
        "surprises": planner.support_.surprises,
        "method": planner._export(),
    }
    persistence.write(content, path, (*_PARTS, *_planner_classes()))


def load(path: persistence.Location) -> Any:
    """Read a planner from a file that its ``save`` method wrote.

    No code from the file is run. The planner is on the CPU, wherever it was fitted.

    Parameters
    ----------
    path : path-like
        The file.

    Returns
    -------
    planner
        Fitted, and giving the same results as the one that was saved.
    """
    content = persistence.read(path, (*_PARTS, *_planner_classes()))
    planner = content["planner"]
    planner.transformer_ = clone(planner.transformer or PanelTransformer())
    vars(planner.transformer_).update(content["transformer"])
    vars(planner).update(content["fitted"])
    # New modules draw their first weights, which must not move the user's generator.
    with torch.random.fork_rng(devices=[]):
        care = with_weights(UsualCare(planner.layout_), content["care"])
        planner.support_ = Support(care, content["surprises"])
        planner._restore(content["method"])
    return planner


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def with_weights(module: Any, weights: dict[str, np.ndarray]) -> Any:
    module.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items()}
    )
    return module.eval().requires_grad_(False)


def _planner_classes() -> list[type]:
    # The planners import this module, so it cannot import them any sooner.
    from ctplan import planners

    return [
        getattr(planners, name) for name in planners.__all__ if name.endswith("Planner")
    ]
