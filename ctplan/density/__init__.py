"""How an outcome is distributed under each arm of a one-time treatment."""

from ctplan.density._flow import InterventionalFlow
from ctplan.density._plug_in import ConditionalFlow, MixtureDensityNetwork, TARNet
from ctplan.density._smoothers import (
    KernelDensityAIPTW,
    KernelMeanEmbedding,
    TruncatedSeries,
)

__all__ = [
    "ConditionalFlow",
    "InterventionalFlow",
    "KernelDensityAIPTW",
    "KernelMeanEmbedding",
    "MixtureDensityNetwork",
    "TARNet",
    "TruncatedSeries",
]
