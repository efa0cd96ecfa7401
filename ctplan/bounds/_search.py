"""Tracing how far counterfactuals can move as level sets are allowed to bend."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from sklearn.utils import gen_batches

from ctplan.nn.apid import (
    BoundSearch,
    Pairs,
    midpoints,
    penalty,
    quantiles_at,
)
from ctplan.training import Rows, progress, train

# Mirroring the square swaps a rank with its complement, so the lower half will do.
RANKS = 0.5 * np.linspace(0, 1, 33) ** 1.5
_ANCHORS = (0.03, 0.06, 0.1, 0.14, 0.18, 0.22, 0.26, 0.3, 0.35, 0.4, 0.45, 0.5)
# Down and up again, since the way there and the way back find different optima.
_WEIGHTS = (30.0, 10.0, 3.0, 1.0, 0.2, 1.0, 3.0, 8.0, 20.0)
_CHUNK = 2048
_LATTICE, _LATTICE_STEP = 987, 610


@dataclass(frozen=True)
class Models:
    """Structural models of one arm that all fit its data, and what each implies."""

    means: np.ndarray
    """The counterfactual mean, of shape (models, `RANKS`)."""
    curvatures: np.ndarray
    distances: np.ndarray

    def __getitem__(self, key: Any) -> Self:
        return type(self)(*(part[key] for part in vars(self).values()))

    def best(
        self, ranks: np.ndarray, straight: np.ndarray, sign: int, weight: float
    ) -> np.ndarray:
        """Return the mean, curvature and distance of the best model for each rank.

        The bijective answer, `straight`, competes as a model with no curvature.
        """
        curves = make_interp_spline(RANKS, self.means.T, k=1)
        curvatures, distances = (np.r_[0, a] for a in (self.curvatures, self.distances))
        found = []
        for rows in gen_batches(len(ranks), _CHUNK):
            folded = np.minimum(ranks[rows], 1 - ranks[rows])
            means = np.column_stack([straight[rows], curves(folded)])
            chosen = (sign * means - penalty(curvatures, weight)).argmax(axis=1)
            own = means[np.arange(len(chosen)), chosen]
            found.append([own, curvatures[chosen], distances[chosen]])
        return np.concatenate(found, axis=1)


def search_models(
    quantiles: np.ndarray,
    n_blocks: int,
    n_steps: int,
    rng: np.random.Generator,
    *,
    verbose: bool | None,
    **settings: Any,
) -> list[Models]:
    """Train decoders for both arms' standardised quantiles, at each penalty in turn.

    There is one for each arm, side, anchor rank and start. Each is kept as it stands
    after every penalty.
    """
    rows = list(product((0, 1), (-1.0, 1.0), _ANCHORS, (False, True)))
    arms, signs, ranks, crossed = (
        torch.tensor(column) for column in zip(*rows, strict=True)
    )
    # From the better bijective answer, or from level sets that cross the factual ones.
    angles = torch.where(crossed, math.pi / 2, math.pi * (signs > 0))
    pairs = Pairs(angles, n_blocks, torch.tensor(quantiles).float()[arms])
    # At a bijective answer the gradient vanishes, since no area crosses the line.
    pairs.counterfactual.weights.data.normal_(std=0.01)
    search, measured = BoundSearch(pairs, ranks, signs), []
    for weight in progress(verbose, _WEIGHTS, desc="Fitting", unit="penalty"):
        search.curvature_weight = weight
        jitter = rng.uniform(-0.5, 0.5, (n_steps, 3)).astype(np.float32)
        train(
            search,
            Rows(jitter=jitter),
            Rows(jitter=0 * jitter[:1]),
            max_epochs=1,
            batch_size=1,
            weight_decay=0.0,
            averaging=0.7,
            patience=1,
            verbose=False,
            **settings,
        )
        measured.append(_measure(pairs.cpu()))
    models = Models(*(np.concatenate(part) for part in zip(*measured, strict=True)))
    return [models[np.tile(arms.numpy(), len(_WEIGHTS)) == arm] for arm in (0, 1)]


@torch.no_grad()
def _measure(pairs: Pairs) -> list[np.ndarray]:
    """Measure on finer grids than training saw, so no bend hides between points."""
    quantiles = pairs.quantiles
    size, even = len(quantiles), midpoints(_LATTICE)
    ranks = torch.tensor(RANKS).float().expand(size, -1)
    means = pairs.means(ranks, midpoints(64))
    curvatures = pairs.curvatures(midpoints(16), midpoints(48))
    noise = torch.stack(
        [even, even[torch.arange(_LATTICE) * _LATTICE_STEP % _LATTICE]], -1
    )
    decoded = pairs.outcomes(noise.expand(size, -1, -1)).sort().values
    gaps = decoded - quantiles_at(quantiles, even.expand(size, -1))
    return [part.double().numpy() for part in (means, curvatures, gaps.abs().mean(1))]
