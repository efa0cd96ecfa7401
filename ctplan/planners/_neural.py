"""Fitting for every planner built on a neural network."""

import os
from abc import abstractmethod
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.utils._param_validation import StrOptions

from ctplan.nn.dynamics import Dynamics
from ctplan.nn.layout import Layout
from ctplan.panel import Sequences
from ctplan.persistence import Location, weights_of, with_weights
from ctplan.planners._chunks import MAX_HISTORY
from ctplan.planners._model import ModelPlanner
from ctplan.planners._parameters import planner_class
from ctplan.training import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    Constraints,
    check_device,
    seeded,
    train,
)

_BATCHES_PER_EPOCH = 28
_BATCH_SIZES, _EPOCHS = (4, 64), (5, 200)
# As for any prior, its pull matters the less the more readings there are.
_DECAY_READINGS, _DECAYS = (10_000, 50_000), (1.0, 0.1)
_WITHOUT_EFFECT = ("checkpoint", "device", "n_jobs", "verbose")


@planner_class
class NeuralPlanner(ModelPlanner):
    """A planner that builds a `ctplan.nn.dynamics.Dynamics` and trains it."""

    _parameter_constraints: ClassVar[Constraints] = {
        **ModelPlanner._parameter_constraints,
        "hidden_size": [COUNT],
        "max_epochs": [COUNT, StrOptions({"auto"})],
        "batch_size": [COUNT, StrOptions({"auto"})],
        "learning_rate": [POSITIVE],
        "weight_decay": [NON_NEGATIVE, StrOptions({"auto"})],
        "dropout": [RATE],
        "averaging": [RATE],
        "patience": [COUNT],
        "device": [str],
        "warm_start": ["boolean"],
        "checkpoint": [str, os.PathLike, None],
    }
    hidden_size: int = 32
    max_epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float = 0.01
    weight_decay: float | str = "auto"
    dropout: float = 0.0
    averaging: float = 0.98
    patience: int = 30
    device: str = "cpu"
    warm_start: bool = False
    checkpoint: Location | None = None

    _search_space: ClassVar[Constraints] = {
        "hidden_size": [16, 24, 32, 48, 64],
        "batch_size": ["auto", 64, 128],
        "learning_rate": [0.001, 0.003, 0.01],
        "weight_decay": ["auto", 0.01, 1.0],
        "dropout": [0.0, 0.1, 0.2, 0.3],
    }
    _updates: ClassVar[int] = 1400
    """What ``max_epochs="auto"`` allows each stage."""

    @abstractmethod
    def _build(self, layout: Layout) -> Dynamics: ...

    def _finish(self, held_out: Sequences) -> None:
        """Complete the trained model from held-out subjects, if the method does."""

    @property
    def _continues(self) -> bool:
        return self.warm_start and hasattr(self, "model_")

    @property
    def _device(self) -> torch.device:
        """Where the model is, after following any change of `device`."""
        device = check_device(self.device)
        if next(self.model_.parameters()).device != device:
            self.model_.to(device)
        return device

    def _fit(
        self, training: Sequences, held_out: Sequences, rng: np.random.Generator
    ) -> None:
        check_device(self.device)
        training, held_out = (s.segments(MAX_HISTORY) for s in (training, held_out))
        settings, histories = self._training_settings(training), {}
        with seeded(int(rng.integers(2**63))):
            model = self._build(self.layout_)
            if self._continues:
                self._copy_weights(model)
            checkpoints = self._checkpoints(model, training, held_out)
            for stage in model.stages:
                model.stage, path = stage, checkpoints.get(stage)
                epochs = train(model, training, held_out, checkpoint=path, **settings)
                histories[stage] = pd.DataFrame(epochs).set_index("epoch")
            self.model_ = model.requires_grad_(False)
            self._finish(held_out)
        self.history_ = pd.concat(histories, names=["stage"])
        # The network is rebuilt from these, whatever set_params does in between.
        self._built_with = self.get_params(deep=False)
        for path in checkpoints.values():
            path.unlink(missing_ok=True)

    def _training_settings(self, training: Sequences) -> dict[str, Any]:
        batch_size, max_epochs = self.batch_size, self.max_epochs
        if isinstance(batch_size, str):
            batch_size = int(np.clip(len(training) / _BATCHES_PER_EPOCH, *_BATCH_SIZES))
        if isinstance(max_epochs, str):
            n_batches = np.ceil(len(training) / batch_size)
            max_epochs = int(np.clip(self._updates / n_batches, *_EPOCHS))
        weight_decay = self.weight_decay
        if isinstance(weight_decay, str):
            outcomes = training.values[training.rows, : self._n_outcomes]
            n_readings = np.isfinite(outcomes).any(axis=1).sum()
            weight_decay = float(np.interp(n_readings, _DECAY_READINGS, _DECAYS))
        return {
            "max_epochs": int(max_epochs),
            "batch_size": int(batch_size),
            "learning_rate": self.learning_rate,
            "weight_decay": weight_decay,
            "averaging": self.averaging,
            "patience": self.patience,
            "device": self.device,
            "verbose": self.verbose,
        }

    def _copy_weights(self, model: Dynamics) -> None:
        earlier = dict(self.model_.named_parameters())
        shapes = {name: weight.shape for name, weight in model.named_parameters()}
        if shapes != {name: weight.shape for name, weight in earlier.items()}:
            raise ValueError(
                "warm_start=True cannot go on with a network of another shape. Set "
                "parameters such as hidden_size back, or use warm_start=False."
            )
        model.load_state_dict(earlier, strict=False)

    def _checkpoints(self, model: Dynamics, *data: Sequences) -> dict[str, Path]:
        """Name each stage's file after the job, so that no other fit can take it up."""
        if self.checkpoint is None:
            return {}
        if not isinstance(self.random_state, Integral):
            raise ValueError(
                "A fit can only be resumed with the same held-out subjects, so "
                f"checkpoint needs an integer random_state, got {self.random_state!r}."
            )
        parameters = self.get_params() | dict.fromkeys(_WITHOUT_EFFECT)
        weights = [weight.detach().numpy() for weight in model.parameters()]
        arrays = [array for part in data for array in vars(part).values()]
        job = joblib.hash(
            [joblib.hash(p) for p in (repr(parameters), *weights, *arrays)]
        )
        return {s: Path(self.checkpoint, f"{job}-{s}.pt") for s in model.stages}

    def _export_model(self) -> dict[str, Any]:
        return {
            "parameters": self._built_with,
            "weights": weights_of(self.model_),
            "history": self.history_.reset_index().to_dict("list"),
        }

    def _restore_model(self, saved: dict[str, Any]) -> None:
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
    }
    forecast_covariates: bool = True
    head_reads_current: bool = True

    @property
    def _corrections(self) -> dict[str, bool]:
        return {
            "forecast_covariates": bool(self.forecast_covariates),
            "head_reads_current": bool(self.head_reads_current),
        }
