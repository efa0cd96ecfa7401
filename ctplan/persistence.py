"""The saved-file format: arrays in safetensors, and their structure as JSON.

Loading runs no code from the file. It builds only the types that the caller lists.
"""

import datetime
import json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

FORMAT_VERSION = 1

Location = str | os.PathLike[str]


class Saveable(ABC):
    """An estimator that can be written to a file."""

    _saved_types: ClassVar[tuple[type, ...]] = ()
    """The dataclasses and estimators that `_export` may hold."""

    def save(self, path: Location) -> None:
        """Write the fitted estimator to one file, which :func:`ctplan.load` reads.

        Parameters
        ----------
        path : path-like
            A file that is already there is replaced, once the new one is whole.
        """
        check_is_fitted(self)
        if not type(self).__module__.startswith("ctplan."):
            raise TypeError(
                f"ctplan.load builds only ctplan's own classes, which "
                f"{type(self).__name__} is not. Use pickle or joblib for it."
            )
        content = {"estimator": self, "learned": self._export()}
        write(content, path, (type(self), *self._saved_types))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Let a fit that fails or is interrupted leave the previous one whole."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    @abstractmethod
    def _export(self) -> dict[str, Any]:
        """Return what `fit` learned."""

    @abstractmethod
    def _restore(self, saved: dict[str, Any]) -> None:
        """Take back what `_export` gave."""


def load(path: Location, classes: Iterable[type[Saveable]]) -> Any:
    """Rebuild the estimator in a file, if it is of one of the given classes."""
    content = read(path, {t for each in classes for t in (each, *each._saved_types)})
    estimator = content["estimator"]
    if hasattr(estimator, "device"):
        estimator.device = "cpu"
    # New modules draw their first weights, which must not move the user's generator.
    with torch.random.fork_rng(devices=[]):
        estimator._restore(content["learned"])
    return estimator


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def with_weights(module: Any, weights: dict[str, np.ndarray]) -> Any:
    module.load_state_dict(
        {name: torch.tensor(array) for name, array in weights.items()}
    )
    return module.eval().requires_grad_(False)


def write(content: Any, path: Location, types: Iterable[type]) -> None:
    """Save nested values. The file appears whole or, if that fails, not at all."""
    arrays: dict[str, np.ndarray] = {}
    structure = json.dumps(_encode(content, arrays, set(types)))
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ctplan-") as folder:
        draft = Path(folder) / target.name
        save_file(arrays, draft, {"ctplan": str(FORMAT_VERSION), "content": structure})
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)


def read(path: Location, types: Iterable[type]) -> Any:
    """Load what `write` saved."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if not metadata.get("ctplan", "").isdecimal():
                raise ValueError(f"{path} is a safetensors file, but not ctplan's.")
            if int(metadata["ctplan"]) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format {metadata['ctplan']}, and this release reads "
                    f"up to format {FORMAT_VERSION}. Upgrade ctplan."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        classes = {each.__name__: each for each in types}
        return _decode(json.loads(metadata["content"]), arrays, classes)
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is cut short, damaged or not a ctplan file. Copy or save it again."
        ) from error


def _encode(value: Any, arrays: dict[str, np.ndarray], types: set[type]) -> Any:
    """Return a JSON scalar, or a pair of a type's name and the parts of its value."""

    def each(values: Iterable[Any]) -> list[Any]:
        return [_encode(part, arrays, types) for part in values]

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name := str(len(arrays))] = np.array(value, order="C")
        return ["array", name]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, datetime.timedelta):
        return ["duration", pd.Timedelta(value).isoformat()]
    if isinstance(value, Mapping):
        return ["dict", each(value.items())]
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return ["tuple" if isinstance(value, tuple) else "list", each(value)]
    if type(value) in types and isinstance(value, BaseEstimator):
        parameters = value.get_params(deep=False)
        return [type(value).__name__, _encode(parameters, arrays, types)]
    if type(value) in types and is_dataclass(value):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return [type(value).__name__, _encode(parts, arrays, types)]
    raise TypeError(
        f"A {type(value).__name__} cannot be saved. Use numbers and text for "
        "parameters, column names and labels, and an integer for random_state."
    )


def _decode(
    node: Any, arrays: Mapping[str, np.ndarray], classes: Mapping[str, type]
) -> Any:
    if not isinstance(node, list):
        return node
    kind, parts = node
    if kind == "array":
        return arrays[parts]
    if kind == "duration":
        return pd.Timedelta(parts)
    containers: dict[str, Any] = {"dict": dict, "list": list, "tuple": tuple}
    if kind in containers:
        return containers[kind](_decode(part, arrays, classes) for part in parts)
    return classes[kind](**_decode(parts, arrays, classes))
