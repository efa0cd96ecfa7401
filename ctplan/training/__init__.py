"""The one training path that every neural estimator uses."""

from ctplan.training._net import seeded, train

__all__ = ["seeded", "train"]
