"""What a model needs to know about its inputs before it sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

# Centres of the bumps that let a dose's effect bend, as shares of its range.
_BUMPS, _BUMP_WIDTH = (0.2, 0.4, 0.6, 0.8), 0.2
# In standard deviations. Past it a dose counts only logarithmically.
_WILD_DOSE = 8.0


class Batch(NamedTuple):
    """Padded sequences. `treatments` at a step are those that led to it."""

    values: Tensor
    observed: Tensor
    treatments: Tensor
    known: Tensor
    static: Tensor
    lengths: Tensor
    ages: Tensor

    @property
    def transitions(self) -> Tensor:
        """Which moves from one step to the next are inside their sequence."""
        steps = torch.arange(1, self.values.shape[1], device=self.lengths.device)
        return steps < self.lengths[:, None]

    def along_time(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        """Apply a function to every tensor that has an axis of steps."""
        return Batch(*(function(part) if part.ndim == 3 else part for part in self))

    def masked(self, observed: Tensor, known: Tensor) -> "Batch":
        """Keep only the readings and treatments that these masks keep."""
        observed, known = self.observed & observed, self.known & known
        values, treatments = self.values * observed, self.treatments * known
        return Batch(
            values, observed, treatments, known, self.static, self.lengths, self.ages
        )

    def head(self, n_steps: int | Tensor) -> "Batch":
        """Keep the first steps of all or of each, and pad to two if there are fewer."""
        counts = torch.as_tensor(n_steps, device=self.lengths.device)
        first = self.along_time(lambda part: part[:, : max(int(counts.max()), 2)])
        steps = torch.arange(first.values.shape[1], device=counts.device)
        kept = (steps < counts[..., None])[..., None]
        return first._replace(lengths=self.lengths.minimum(counts)).masked(kept, kept)


@dataclass(frozen=True)
class Layout:
    """Sizes and typical magnitudes of the training data.

    Variables are the outcomes followed by the covariates.
    """

    n_outcomes: int
    n_static: int
    max_horizon: int
    change_scales: tuple[float, ...]
    """The typical one-step change of each variable."""
    change_limits: tuple[tuple[float, float], ...]
    """The largest fall and rise that a forecast step may make, in typical changes."""
    reversions: tuple[float, ...]
    """The share of its distance from the centre that a variable loses in a step."""
    intervals: tuple[float, ...]
    """The typical number of steps between readings of each variable."""
    longest_gaps: tuple[float, ...]
    """The most steps without a reading that training has taught a model to span."""
    typical_ages: tuple[float, ...]
    """How long before its step a reading of each variable is usually taken."""
    jumpy: tuple[bool, ...]
    """Whether a variable mostly stays put, so that its rare moves are no outliers."""
    n_options: tuple[int, ...]
    """The number of options of each treatment; 0 for a dose."""
    action_means: tuple[float, ...]
    action_scales: tuple[float, ...]
    """Mean and spread of each dose, and of each option's indicator."""
    knots: tuple[tuple[float, ...], ...]
    """Each treatment's options, or some doses that cover its distribution."""

    @property
    def n_variables(self) -> int:
        return len(self.change_scales)

    @property
    def n_actions(self) -> int:
        n_bumps = len(_BUMPS) * self.n_options.count(0)
        return len(self.action_means) + len(self.n_options) + n_bumps


class ActionEncoder(nn.Module):
    """Turn treatment codes into centred network inputs, with a flag if unknown."""

    sources: Tensor
    options: Tensor
    means: Tensor
    scales: Tensor
    doses: Tensor
    bumps: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        sources, options = zip(*action_columns(layout.n_options), strict=True)
        for name, values in {
            "sources": sources,
            "options": options,
            "means": layout.action_means,
            "scales": layout.action_scales,
            "bumps": _BUMPS,
        }.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        doses = (torch.tensor(layout.n_options) == 0).nonzero()[:, 0]
        self.register_buffer("doses", doses, persistent=False)

    def forward(self, treatments: Tensor, known: Tensor | None = None) -> Tensor:
        codes = treatments.index_select(-1, self.sources)
        inputs = torch.where(self.options < 0, codes, codes == self.options)
        centred = (inputs - self.means) / self.scales
        bounded = centred.clamp(-_WILD_DOSE, _WILD_DOSE)
        centred = bounded + (centred - bounded).asinh()
        doses = treatments.index_select(-1, self.doses)
        bumps = (-((doses[..., None] - self.bumps) / _BUMP_WIDTH).square()).exp()
        if known is None:
            unknown = torch.zeros_like(treatments)
        else:
            centred, unknown = centred * known[..., self.sources], ~known
            bumps = bumps * known[..., self.doses, None]
        return torch.cat([centred, unknown, bumps.flatten(-2)], -1)


def action_columns(n_options: tuple[int, ...]) -> list[tuple[int, int]]:
    """List each network input's treatment and option, with -1 for a dose."""
    columns = []
    for treatment, count in enumerate(n_options):
        options = {0: [-1], 2: [1]}.get(count, range(count))
        columns += [(treatment, option) for option in options]
    return columns
