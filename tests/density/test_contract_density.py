"""What every density estimator must do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.stats import kstest

import ctplan
from ctplan import density
from ctplan.datasets import NoisyMoons, PolynomialNormal

SOURCE = PolynomialNormal(1.5)
X, Y, _ = SOURCE.sample(600, random_state=100)
FRESH = SOURCE.sample(1000, random_state=101)


@pytest.fixture(scope="module", params=density.__all__)
def make(request):
    def build(**settings):
        estimator = getattr(density, request.param)(random_state=0)
        accepted = estimator.get_params()
        return estimator.set_params(
            **{k: v for k, v in settings.items() if k in accepted}
        )

    return build


@pytest.fixture(scope="module")
def fitted(make):
    return make(max_epochs=40, bandwidth=0.4).fit(X, Y)


@pytest.mark.parametrize("arm", [0, 1])
def test_density_distribution_quantiles_and_draws_agree(fitted, arm):
    grid = np.linspace(-25, 50, 3001)
    masses = cumulative_trapezoid(np.exp(fitted.score_samples(grid, arm)), grid)
    assert masses[-1] == pytest.approx(1, abs=0.003)
    assert_allclose(fitted.cdf(grid[1::100], arm), masses[::100], atol=0.003)
    low, high = fitted.quantile([0.1, 0.8], arm)
    assert fitted.probability(low, high, arm) == pytest.approx(0.7, abs=1e-5)
    assert fitted.probability(treatment=arm) == pytest.approx(1)
    drawn = fitted.sample(2000, arm, random_state=0)
    assert kstest(drawn, lambda y: fitted.cdf(y, arm)).statistic < 0.04


def test_confounding_is_removed(fitted):
    truth, confounded = np.median(FRESH.potential[0]), np.median(Y[X["treatment"] == 0])
    assert confounded - truth > 1.3
    assert fitted.quantile(0.5, 0) == pytest.approx(truth, abs=0.75)


def test_saving_keeps_every_result(fitted, tmp_path):
    fitted.save(tmp_path / "saved")
    loaded = ctplan.load(tmp_path / "saved")
    assert vars(loaded).keys() == vars(fitted).keys()
    assert loaded.overlap_.equals(fitted.overlap_)
    assert loaded.score(*FRESH[:2]) == fitted.score(*FRESH[:2])
    assert_array_equal(*(e.sample(5, random_state=0) for e in (loaded, fitted)))


def test_two_outcomes(make):
    table, y, _ = NoisyMoons().sample(100, random_state=100)
    fitted = make(max_epochs=2, n_bins=2, target_bins=2).fit(table, y)
    axis = np.linspace(-7, 7, 71)
    grid = pd.MultiIndex.from_product([axis, axis]).to_frame()
    values = np.exp(fitted.score_samples(grid, 1)).reshape(71, 71)
    assert trapezoid(trapezoid(values, axis), axis) == pytest.approx(1, abs=0.03)
    mean = values.ravel() @ grid.to_numpy() / values.sum()
    assert_allclose(fitted.sample(4000, 1, random_state=0).mean(0), mean, atol=0.1)
    with pytest.raises(ValueError, match="for one outcome"):
        fitted.quantile(0.5)
