"""Simulators that know the true effect of any plan."""

from ctplan.datasets._feedback import FeedbackSimulator
from ctplan.datasets._simulator import Simulator
from ctplan.datasets._tumor import TumorSimulator

__all__ = ["FeedbackSimulator", "Simulator", "TumorSimulator"]
