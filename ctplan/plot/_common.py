"""What all figures do alike."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np


def plain(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics, or hiding it."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def get_axes(
    ax: Any, shape: tuple[int, int], meaning: str, **layout: Any
) -> np.ndarray:
    """Return the given Axes, or those of a new figure, as a flat array."""
    if ax is None:
        _, ax = plt.subplots(*shape, layout="constrained", **layout)
    axes = np.ravel(ax)
    if len(axes) != shape[0] * shape[1]:
        raise ValueError(
            f"ax must hold {shape[0] * shape[1]} Axes, {meaning}, got {len(axes)}."
        )
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes
