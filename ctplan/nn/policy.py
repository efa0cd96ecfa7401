"""Distributions over one step's treatments."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ctplan.nn.layers import Perceptron

# A dose this near an end of its range counts as being at that end.
_EDGE = 1e-3


class Policy(nn.Module):
    """The likelihood of treatments given a context, independently for each.

    Options are categorical. A dose is at its minimum, at its maximum, or Beta
    distributed between them.
    """

    def __init__(self, n_inputs: int, width: int, n_options: tuple[int, ...]) -> None:
        super().__init__()
        self.n_options = n_options
        self.sizes = [count or 5 for count in n_options]
        self.network = Perceptron(n_inputs, width, sum(self.sizes))

    def forward(self, treatments: Tensor, *context: Tensor) -> Tensor:
        """Return the log-likelihood of each treatment."""
        outputs = self.network(*context).split(self.sizes, -1)
        columns = [
            _option_log_prob(output, code.long())
            if count
            else _dose_log_prob(output, code)
            for count, output, code in zip(
                self.n_options, outputs, treatments.unbind(-1), strict=True
            )
        ]
        return torch.stack(columns, -1)


def _option_log_prob(logits: Tensor, options: Tensor) -> Tensor:
    # Softmax over a short last axis is several times slower than over the first.
    return logits.movedim(-1, 0).log_softmax(0).gather(0, options[None])[0]


def _dose_log_prob(outputs: Tensor, doses: Tensor) -> Tensor:
    place = (doses > _EDGE).long() + (doses >= 1 - _EDGE)
    alpha, beta = (softplus(outputs[..., 3:]) + 0.05).square().add(0.05).unbind(-1)
    inner = doses.clamp(_EDGE, 1 - _EDGE)
    density = (alpha - 1) * inner.log() + (beta - 1) * (-inner).log1p()
    density = density + (alpha + beta).lgamma() - alpha.lgamma() - beta.lgamma()
    return _option_log_prob(outputs[..., :3], place) + (place == 1) * density
