"""The one training path that every neural estimator uses."""

from ctplan.training._batches import Rows
from ctplan.training._callbacks import progress
from ctplan.training._devices import check_device, seeded
from ctplan.training._net import train
from ctplan.training._parameters import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    RATE,
    Class,
    Constraints,
    declare,
)

__all__ = [
    "COUNT",
    "NON_NEGATIVE",
    "POSITIVE",
    "RATE",
    "Class",
    "Constraints",
    "Rows",
    "check_device",
    "declare",
    "progress",
    "seeded",
    "train",
]
