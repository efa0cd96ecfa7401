"""A skorch net for modules whose forward pass returns their own loss."""

import copy
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import PassthroughScoring
from skorch.utils import to_device
from torch import nn

from ctplan.training._batches import Batches, Examples
from ctplan.training._callbacks import Converged, EpochBar, KeepBest, losses_by_epoch
from ctplan.training._checkpoint import Checkpoint
from ctplan.training._devices import seeded

_WARMUP_SHARE = 0.05
_MAX_GRADIENT_NORM = 1.0


class LossNet(NeuralNet):
    """Trains on a one-cycle schedule, and validates a moving average of the weights."""

    def __init__(self, *args: Any, averaging: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.averaging = averaging

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [
            ("train_loss", PassthroughScoring("train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring("valid_loss")),
        ]

    def get_split_datasets(self, X: Any, y: None = None) -> Any:
        return X

    def partial_fit(self, X: tuple[Examples, Examples], y: None = None) -> "LossNet":
        """Train as skorch does, but let Ctrl-C through."""
        self.n_updates_ = 0
        self.total_updates_ = self.max_epochs * len(Batches(X[0], self.batch_size))
        # Bypasses skorch's registration, which would hand the copy to the optimiser.
        self.__dict__["average_"] = copy.deepcopy(self.module_).eval()
        self.weights_ = list(self.module_.parameters())
        self.averages_ = list(self.average_.parameters())
        self.notify("on_train_begin")
        with suppress(Converged):
            self.fit_loop(X, epochs=self.max_epochs - len(self.history))
        self.notify("on_train_end")
        return self

    def train_step(self, batch: Any) -> dict[str, torch.Tensor]:
        self.n_updates_ += 1
        progress = self.n_updates_ / (self.total_updates_ + 1)
        rate = min(progress / _WARMUP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
        self.optimizer_.param_groups[0]["lr"] = self.lr * rate
        self.module_.progress = progress
        if not self.module_.training:
            self.module_.train()
        self.optimizer_.zero_grad()
        loss = self._loss(self.module_, batch)
        # A batch may hold nothing for the part that is being trained.
        if loss.requires_grad:
            loss.backward()
        nn.utils.clip_grad_norm_(self.weights_, _MAX_GRADIENT_NORM, foreach=True)
        self.optimizer_.step()
        decay = min(self.averaging, (1 + self.n_updates_) / (10 + self.n_updates_))
        with torch.no_grad():
            torch._foreach_lerp_(self.averages_, self.weights_, 1 - decay)
        return {"loss": loss.detach()}

    def validation_step(self, batch: Any) -> dict[str, torch.Tensor]:
        # A loss that samples must see the same draws each epoch to be comparable.
        with torch.no_grad(), seeded(len(self.history[-1, "batches"])):
            return {"loss": self._loss(self.average_, batch)}

    def _loss(self, module: nn.Module, batch: Any) -> torch.Tensor:
        loss = module(**to_device(batch[0], self.device))
        if not loss.isfinite():
            raise FloatingPointError(
                f"The loss became {loss.item()} in epoch {len(self.history)}. Lower "
                "learning_rate, and look for wild values in the data."
            )
        return loss


def train(
    module: nn.Module,
    training: Examples,
    validation: Examples,
    *,
    max_epochs: int,
    batch_size: int,
    learning_rate: float,
    weight_decay: float,
    patience: int,
    device: str,
    verbose: bool | None,
    averaging: float,
    validation_size: int = 128,
    checkpoint: Path | None = None,
) -> list[dict[str, float]]:
    """Fit a module in place, leaving it at the weights that validated best.

    The module's ``progress`` attribute is kept at the share of training done. Returns
    each epoch's losses. Call it under `seeded` for a repeatable result. If the
    `checkpoint` file exists, training goes on from it.
    """
    best = KeepBest(patience)
    saving = [] if checkpoint is None else [Checkpoint(checkpoint, best)]
    net = LossNet(
        module,
        criterion=nn.Identity,
        optimizer=torch.optim.AdamW,
        optimizer__weight_decay=weight_decay,
        optimizer__betas=(0.9, 0.99),
        optimizer__fused=True,
        lr=learning_rate,
        max_epochs=max_epochs,
        batch_size=batch_size,
        iterator_train=Batches,
        iterator_train__shuffle=True,
        iterator_valid=Batches,
        iterator_valid__batch_size=validation_size,
        callbacks=[best, *saving, EpochBar(verbose)],
        device=device,
        verbose=0,
        averaging=averaging,
    )
    net.initialize().partial_fit((training, validation))
    module.eval().zero_grad()
    return losses_by_epoch(net)
