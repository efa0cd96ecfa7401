import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import expon, multivariate_normal

from ctplan.planning._calibration import Calibration, chance_within


def test_intervals_follow_each_steps_own_errors():
    errors = np.random.default_rng(0).exponential(size=(20_000, 2, 1)) * [[1], [3]] - 1
    errors[::3, 1] = np.nan
    ends = Calibration.fit(errors, 20_000).interval(0.8, horizon=2)[..., 0]
    assert_allclose(ends, expon.ppf([[0.1], [0.9]]) * [1, 3] - 1, rtol=0.05)


def test_few_subjects_give_wider_intervals():
    errors = np.random.default_rng(0).normal(size=(500, 1, 1))
    few, many = (np.ptp(Calibration.fit(errors, n).interval(0.9, 1)) for n in (5, 500))
    assert few > 1.25 * many


def test_a_joint_chance_respects_the_correlation_between_steps():
    law = multivariate_normal(cov=[[1, -0.7], [-0.7, 1]], seed=0)
    draws = Calibration.fit(law.rvs(20_000)[..., None], 20_000).even_sample(2)
    zeros = np.zeros((1, 2, 1))
    chance = chance_within((zeros - np.inf, zeros + 0.5), zeros, zeros + 1, draws)
    assert chance == pytest.approx(law.cdf([0.5, 0.5]), abs=0.015)
