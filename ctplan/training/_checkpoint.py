"""Saving the whole state of training after each epoch, to resume it exactly."""

from pathlib import Path
from typing import Any

import torch
from skorch.callbacks import Callback

from ctplan.training._callbacks import KeepBest, losses_by_epoch


class Checkpoint(Callback):
    """Unlike skorch's, this keeps the random state, and replaces its file whole."""

    def __init__(self, path: Path, best: KeepBest) -> None:
        self.path = path
        self.best = best

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        if not self.path.exists():
            return
        saved = torch.load(self.path, map_location="cpu", weights_only=True)
        for name, part in self._parts(net).items():
            part.load_state_dict(saved[name])
        net.history.extend(saved["history"])
        net.n_updates_ = saved["n_updates"]
        torch.set_rng_state(saved["random"])
        if saved["gpu_random"] is not None and net.weights_[0].is_cuda:
            torch.cuda.set_rng_state(saved["gpu_random"], net.device)

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        on_gpu = net.weights_[0].is_cuda
        saved = {name: part.state_dict() for name, part in self._parts(net).items()} | {
            "history": losses_by_epoch(net),
            "n_updates": net.n_updates_,
            "random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state(net.device) if on_gpu else None,
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(saved, draft := self.path.with_suffix(".partial"))
        draft.replace(self.path)

    def _parts(self, net: Any) -> dict[str, Any]:
        return {
            "module": net.module_,
            "average": net.average_,
            "optimizer": net.optimizer_,
            "best": self.best,
        }
