"""Stopping early and showing progress."""

import copy
import math
from typing import Any

from skorch.callbacks import Callback
from tqdm.auto import tqdm


def progress(verbose: bool | None, *args: Any, **options: Any) -> Any:
    """Make a progress bar, which by default shows only in a terminal or a notebook."""
    return tqdm(*args, disable=None if verbose is None else not verbose, **options)


def losses_by_epoch(net: Any) -> list[dict[str, float]]:
    return [
        {"epoch": epoch["epoch"]}
        | {name: float(epoch[name]) for name in ("train_loss", "valid_loss")}
        for epoch in net.history
    ]


class Converged(Exception):
    """Ends training. skorch's own signal is KeyboardInterrupt, which hides Ctrl-C."""


class KeepBest(Callback):
    """Remember the weights that validate best, and stop when they stay the best."""

    def __init__(self, patience: int) -> None:
        self.patience = patience

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.best_loss_, self.best_epoch_ = math.inf, 0

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        epoch, loss = len(net.history), net.history[-1, "valid_loss"]
        if loss < self.best_loss_:
            self.best_loss_, self.best_epoch_ = float(loss), epoch
            self.best_weights_ = copy.deepcopy(net.average_.state_dict())
        elif epoch - self.best_epoch_ >= self.patience:
            raise Converged

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        net.module_.load_state_dict(self.best_weights_)

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)


class EpochBar(Callback):
    """One progress bar for the whole fit, with the validation loss."""

    def __init__(self, verbose: bool | None) -> None:
        self.verbose = verbose

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.bar_ = progress(
            self.verbose,
            desc="Fitting",
            initial=len(net.history),
            total=net.max_epochs,
            unit="epoch",
        )

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self.bar_.set_postfix(valid_loss=net.history[-1, "valid_loss"], refresh=False)
        self.bar_.update()

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        self.bar_.close()
