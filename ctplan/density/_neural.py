"""The first stage, which every estimator built on a network shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import torch
from scipy.special import expit
from scipy.stats import qmc
from sklearn.utils import gen_batches
from sklearn.utils._param_validation import Interval, StrOptions

from ctplan.density._base import BaseDensity
from ctplan.density._marginals import Average, Marginal
from ctplan.density._parameters import density_class
from ctplan.density._study import Study
from ctplan.nn.families import Family
from ctplan.nn.infs import CrossFitted, Nuisance, Propensity, Recalibration
from ctplan.training import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    Constraints,
    Rows,
    check_device,
    seeded,
    train,
)

BINS = Interval(Integral, 2, None, closed="left")
_UPDATES, _EPOCHS = 600, (3, 100)
_MAX_MEMBERS = 5000
_N_POINTS = 2**15
_CHUNK, _LARGE_BATCH = 4096, 512
_RECALIBRATION_UPDATES = 60


@dataclass(frozen=True)
class Conditionals:
    """Each row's density under both arms."""

    family: Family
    parameters: np.ndarray
    """Of shape (rows, arms, parameters)."""

    def plug_in(self, rng: np.random.Generator) -> list[Marginal]:
        rows = rng.permutation(len(self.parameters))[:_MAX_MEMBERS]
        return [Average(self.family, self.parameters[rows, arm]) for arm in (0, 1)]

    def draws(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return rows, each repeated equally, and a draw for each under both arms."""
        size = len(self.parameters)
        rows = np.arange(size).repeat(2 ** int(np.log2(max(_N_POINTS / size, 1))))
        # A row's draws are consecutive Sobol points, so they cover its density evenly.
        points = qmc.Sobol(self.family.n_outcomes + 1, rng=rng).random_base2(
            int(np.ceil(np.log2(len(rows))))
        )
        uniform = torch.from_numpy(points[: len(rows), None].clip(1e-6, 1 - 1e-6))
        parameters = torch.from_numpy(self.parameters)
        parts = zip(
            torch.from_numpy(rows).split(_CHUNK), uniform.split(_CHUNK), strict=True
        )
        drawn = [self.family.draw(parameters[r].double(), u) for r, u in parts]
        return rows, torch.cat(drawn).numpy()


@density_class
class NeuralDensity(BaseDensity):
    """An estimator that starts by fitting a `ctplan.nn.infs.Nuisance`."""

    _parameter_constraints: ClassVar[Constraints] = {
        **BaseDensity._parameter_constraints,
        "hidden_size": [COUNT],
        "n_folds": [Interval(Integral, 2, 10, closed="both")],
        "representation_noise": [NON_NEGATIVE],
        "outcome_noise": [NON_NEGATIVE],
        "max_epochs": [COUNT, StrOptions({"auto"})],
        "batch_size": [COUNT],
        "learning_rate": [POSITIVE],
        "weight_decay": [NON_NEGATIVE],
        "device": [str],
        "verbose": ["verbose", None],
    }
    hidden_size: int = 16
    n_folds: int = 5
    representation_noise: float = 0.1
    outcome_noise: float = 0.05
    max_epochs: int | str = "auto"
    batch_size: int = 128
    learning_rate: float = 0.01
    weight_decay: float = 1.0
    device: str = "cpu"
    verbose: bool | None = None

    def _fit_conditionals(
        self,
        study: Study,
        family: Family,
        rng: np.random.Generator,
        shared_variance: bool = False,
    ) -> Conditionals:
        network = partial(
            Nuisance,
            family=family,
            representation_noise=self.representation_noise,
            outcome_noise=self.outcome_noise,
            shared_variance=shared_variance,
        )
        parameters = self._cross_fit(network, study, rng)
        return Conditionals(family, self._recalibrate(study, family, parameters, rng))

    def _fit_propensity(self, study: Study, rng: np.random.Generator) -> np.ndarray:
        return expit(self._cross_fit(Propensity, study, rng).astype(float))

    def _cross_fit(
        self,
        build: Callable[[int, int, int], CrossFitted],
        study: Study,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Train a network, and return its output for each row, out of fold."""
        size, n_folds = len(study.arm), int(self.n_folds)
        folds = np.empty(size, dtype=np.int64)
        folds[np.lexsort([rng.random(size), study.arm])] = np.arange(size) % n_folds
        rows = Rows(x=study.x, arm=study.arm, y=study.y.astype(np.float32), fold=folds)
        max_epochs = self.max_epochs
        if isinstance(max_epochs, str):
            n_batches = np.ceil(size / self.batch_size)
            max_epochs = int(np.clip(_UPDATES / n_batches, *_EPOCHS))
        with seeded(int(rng.integers(2**63))):
            network = build(n_folds, study.x.shape[1], int(self.hidden_size))
            self._train(
                network,
                rows,
                rows,
                max_epochs=int(max_epochs),
                batch_size=int(self.batch_size),
                learning_rate=self.learning_rate,
                weight_decay=self.weight_decay,
            )
        x, fold = torch.from_numpy(study.x), torch.from_numpy(folds)
        parts = [network.out_of_fold(x[p], fold[p]) for p in gen_batches(size, _CHUNK)]
        return torch.cat(parts).numpy()

    def _recalibrate(
        self,
        study: Study,
        family: Family,
        parameters: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        centres = [parameters[study.arm == arm, arm].mean(axis=0) for arm in (0, 1)]
        module = Recalibration(family, torch.tensor(np.array(centres)))
        rows = Rows(parameters=parameters, arm=study.arm, y=study.y.astype(np.float32))
        self._polish(module, rows, _RECALIBRATION_UPDATES, rng)
        return module.apply_to(torch.from_numpy(parameters)).numpy()

    def _polish(
        self,
        module: torch.nn.Module,
        rows: Rows,
        n_updates: int,
        rng: np.random.Generator,
    ) -> None:
        """Fit a module with too few parameters to need held-out rows."""
        with seeded(int(rng.integers(2**63))):
            self._train(
                module,
                rows,
                rows[rng.permutation(len(rows))[:_CHUNK]],
                max_epochs=int(np.ceil(n_updates / np.ceil(len(rows) / _LARGE_BATCH))),
                batch_size=_LARGE_BATCH,
                learning_rate=0.05,
                weight_decay=0.0,
            )

    def _train(
        self, module: torch.nn.Module, training: Rows, validation: Rows, **settings: Any
    ) -> None:
        check_device(self.device)
        settings |= {"device": self.device, "verbose": self.verbose}
        settings |= {"averaging": 0.95, "patience": 15, "validation_size": _CHUNK}
        train(module, training, validation, **settings)
        module.cpu().requires_grad_(False)
