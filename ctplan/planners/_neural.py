"""Fitting for every planner built on a neural network."""

from abc import abstractmethod
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils._param_validation import Interval, StrOptions

from ctplan.nn.dynamics import Dynamics
from ctplan.nn.layout import Layout
from ctplan.panel import Sequences
from ctplan.planners._chunks import MAX_HISTORY
from ctplan.planners._model import ModelPlanner
from ctplan.planners._parameters import (
    COUNT,
    NON_NEGATIVE,
    RATE,
    Constraints,
    planner_class,
)
from ctplan.planners._saving import weights_of, with_weights
from ctplan.training import seeded, train

_BATCHES_PER_EPOCH = 28
_BATCH_SIZES, _EPOCHS = (4, 64), (5, 200)


@planner_class
class NeuralPlanner(ModelPlanner):
    """A planner that builds a `ctplan.nn.dynamics.Dynamics` and trains it."""

    _parameter_constraints: ClassVar[Constraints] = {
        **ModelPlanner._parameter_constraints,
        "hidden_size": [COUNT],
        "max_epochs": [COUNT, StrOptions({"auto"})],
        "batch_size": [COUNT, StrOptions({"auto"})],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [NON_NEGATIVE],
        "averaging": [RATE],
        "patience": [COUNT],
        "device": [str],
        "verbose": ["verbose", None],
    }
    hidden_size: int = 32
    max_epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    averaging: float = 0.98
    patience: int = 30
    device: str = "cpu"
    verbose: bool | None = None

    _updates: ClassVar[int] = 1400
    """What ``max_epochs="auto"`` allows each stage."""

    @abstractmethod
    def _build(self, layout: Layout) -> Dynamics: ...

    def _finish(self, held_out: Sequences) -> None:
        """Complete the trained model from held-out subjects, if the method does."""

    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None:
        training, held_out = (s.segments(MAX_HISTORY) for s in (training, held_out))
        batch_size, max_epochs = self.batch_size, self.max_epochs
        if isinstance(batch_size, str):
            batch_size = int(np.clip(len(training) / _BATCHES_PER_EPOCH, *_BATCH_SIZES))
        if isinstance(max_epochs, str):
            n_batches = np.ceil(len(training) / batch_size)
            max_epochs = int(np.clip(self._updates / n_batches, *_EPOCHS))
        histories = {}
        with seeded(int(rng.integers(2**63))):
            self.model_ = model = self._build(self.layout_)
            for stage in model.stages:
                model.stage = stage
                epochs = train(
                    model,
                    training,
                    held_out,
                    max_epochs=max_epochs,
                    batch_size=int(batch_size),
                    learning_rate=self.learning_rate,
                    weight_decay=self.weight_decay,
                    averaging=self.averaging,
                    patience=self.patience,
                    device=self.device,
                    verbose=self.verbose,
                )
                histories[stage] = pd.DataFrame(epochs).set_index("epoch")
            model.requires_grad_(False)
            self._finish(held_out)
        self.history_ = pd.concat(histories, names=["stage"])
        # The network is rebuilt from these, whatever set_params does in between.
        self._built_with = self.get_params(deep=False)

    def _export(self) -> dict[str, Any]:
        return {
            "parameters": self._built_with,
            "weights": weights_of(self.model_),
            "history": self.history_.reset_index().to_dict("list"),
        }

    def _restore(self, saved: dict[str, Any]) -> None:
        self._built_with = saved["parameters"]
        model = type(self)(**self._built_with)._build(self.layout_)
        self.model_ = with_weights(model, saved["weights"])
        self.history_ = pd.DataFrame(saved["history"]).set_index(["stage", "epoch"])


@planner_class
class BaselinePlanner(NeuralPlanner):
    """A published forecaster, with switches for two corrections to its procedure."""

    _parameter_constraints: ClassVar[Constraints] = {
        **NeuralPlanner._parameter_constraints,
        "forecast_covariates": ["boolean"],
        "head_reads_current": ["boolean"],
        "dropout": [RATE],
    }
    forecast_covariates: bool = True
    head_reads_current: bool = True
    dropout: float = 0.0

    @property
    def _corrections(self) -> dict[str, bool]:
        return {
            "forecast_covariates": bool(self.forecast_covariates),
            "head_reads_current": bool(self.head_reads_current),
        }
