"""Fitting for every planner built on a neural network."""

from abc import abstractmethod
from numbers import Real
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval, StrOptions

from ctplan.nn.dynamics import Dynamics
from ctplan.nn.layout import Layout
from ctplan.panel import Sequences
from ctplan.planners._base import COUNT, Constraints
from ctplan.planners._layout import measure_layout
from ctplan.planners._model import MAX_HISTORY, ModelPlanner
from ctplan.training import seeded, train

NON_NEGATIVE = Interval(Real, 0, None, closed="left")
_BATCHES_PER_EPOCH = 28
_MIN_BATCH, _MAX_BATCH = 4, 256


class NeuralPlanner(ModelPlanner):
    """A planner that builds a `ctplan.nn.dynamics.Dynamics` and trains it."""

    _parameter_constraints: ClassVar[Constraints] = {
        **ModelPlanner._parameter_constraints,
        "hidden_size": [COUNT],
        "max_epochs": [COUNT],
        "batch_size": [COUNT, StrOptions({"auto"})],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [NON_NEGATIVE],
        "patience": [COUNT],
        "device": [str],
        "verbose": ["verbose", None],
    }
    hidden_size: int
    max_epochs: int
    batch_size: int | str
    learning_rate: float
    weight_decay: float
    patience: int
    device: str
    verbose: bool | None

    @abstractmethod
    def _build(self, layout: Layout) -> Dynamics: ...

    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None:
        layout = measure_layout(self.transformer_, training, self.max_horizon)
        training, held_out = (
            training.segments(MAX_HISTORY),
            held_out.segments(MAX_HISTORY),
        )
        batch_size = self.batch_size
        if batch_size == "auto":
            batch_size = min(
                max(len(training) // _BATCHES_PER_EPOCH, _MIN_BATCH), _MAX_BATCH
            )
        with seeded(int(rng.integers(2**63))):
            model = self._build(layout)
            history = train(
                model,
                training,
                held_out,
                max_epochs=self.max_epochs,
                batch_size=int(batch_size),
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
                patience=self.patience,
                device=self.device,
                verbose=self.verbose,
            )
        self.model_ = model.requires_grad_(False)
        self.history_ = pd.DataFrame(history).set_index("epoch")
