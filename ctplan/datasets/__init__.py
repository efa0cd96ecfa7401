"""Simulators that know the true effect of any plan, and loaders."""

from ctplan.datasets._feedback import FeedbackSimulator
from ctplan.datasets._glucose import GlucoseSimulator
from ctplan.datasets._icu import ICUSimulator
from ctplan.datasets._mimic import load_mimic_extract
from ctplan.datasets._one_time import NoisyMoons, OneTimeStudy, PolynomialNormal
from ctplan.datasets._simulator import Simulator
from ctplan.datasets._tumor import TumorSimulator
from ctplan.datasets._tumor_forecasts import ForecastQueries, tumor_forecast_queries
from ctplan.datasets._two_arms import TwoArms

__all__ = [
    "FeedbackSimulator",
    "ForecastQueries",
    "GlucoseSimulator",
    "ICUSimulator",
    "NoisyMoons",
    "OneTimeStudy",
    "PolynomialNormal",
    "Simulator",
    "TumorSimulator",
    "TwoArms",
    "load_mimic_extract",
    "tumor_forecast_queries",
]
