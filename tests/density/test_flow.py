import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from scipy.stats import lognorm
from sklearn.model_selection import GridSearchCV

from ctplan.datasets import NoisyMoons, PolynomialNormal
from ctplan.density import InterventionalFlow, KernelMeanEmbedding, TARNet

SOURCE = PolynomialNormal(1.5)
X, Y, _ = SOURCE.sample(1000, random_state=100)
FRESH = SOURCE.sample(3000, random_state=101).potential


def shortfall(estimator, arm):
    truth = SOURCE.log_density(FRESH[arm], arm)
    return np.mean(truth - estimator.score_samples(FRESH[arm], arm))


def test_the_flow_is_close_to_the_true_density_and_can_be_drawn():
    flow = InterventionalFlow(random_state=0).fit(X, pd.Series(Y, name="$cost$"))
    assert max(shortfall(flow, 0), shortfall(flow, 1)) < 0.08
    unsupported = np.mean(SOURCE.propensity(X["x"]) < 0.05)
    assert flow.overlap_.loc[1, "unsupported"] == pytest.approx(unsupported, abs=0.06)
    ax = flow.plot().ax_
    for arm, (grid, drawn) in enumerate(line.get_data() for line in ax.lines):
        truth = np.exp(SOURCE.log_density(grid, arm))
        assert trapezoid(np.abs(drawn - truth), grid) < 0.2
    assert ax.get_xlabel() == r"\$cost\$"


def test_the_correction_rescues_an_outcome_model_that_sees_no_covariates():
    corrected, plug_in = (
        InterventionalFlow(representation_noise=100, correction=c, random_state=0).fit(
            X, Y
        )
        for c in (True, False)
    )
    assert shortfall(corrected, 0) < 0.6 * shortfall(plug_in, 0)


def test_a_search_rejects_a_confounded_model():
    grid = {"representation_noise": [100, 0.1]}
    search = GridSearchCV(
        TARNet(random_state=0), grid, cv=2, refit=False, error_score="raise"
    )
    assert search.fit(X, Y).best_params_ == {"representation_noise": 0.1}


def test_a_skewed_outcome_keeps_its_units():
    y = 1e6 * np.random.default_rng(0).lognormal(size=len(X))
    fitted, grid = TARNet(random_state=0).fit(X, y), np.geomspace(1e3, 1e9, 2000)
    assert trapezoid(np.exp(fitted.score_samples(grid)), grid) == pytest.approx(
        1, abs=0.01
    )
    assert_allclose(
        fitted.quantile([0.1, 0.9]), lognorm(1, scale=1e6).ppf([0.1, 0.9]), rtol=0.2
    )


def test_one_wild_outcome_changes_little():
    clean, spoilt = (
        TARNet(random_state=0).fit(X[:150], y) for y in (Y[:150], np.r_[1e9, Y[1:150]])
    )
    assert spoilt.quantile(0.5, 0) == pytest.approx(clean.quantile(0.5, 0), abs=1)


def test_a_table_as_people_keep_it_gives_the_same_result():
    clean = X.assign(
        site=np.where(X["x"] > 1, "north", "south"), age=X["x"].where(Y > 1)
    )
    messy = clean.assign(
        treatment=np.where(X["treatment"], "YES", "no"), site=clean["site"].str.upper()
    ).convert_dtypes()
    messy = messy.sample(frac=1, random_state=0).iloc[:, ::-1]
    messy, y = messy.reindex([*messy.index, -1]), np.append(Y, np.nan)
    first, second = (
        TARNet(max_epochs=3, random_state=0).fit(table, y[table.index])
        for table in (clean, messy)
    )
    assert_allclose(first.score_samples(Y, 1), second.score_samples(Y, "yes"))


def test_all_tensors_follow_the_device(second_device):
    flow = InterventionalFlow(max_epochs=1, device=second_device, random_state=0)
    assert np.isfinite(flow.fit(X[:50], Y[:50]).score_samples(0.0))


@pytest.mark.parametrize(
    ("table", "y", "message"),
    [
        (X.assign(treatment=X.index < 3), Y, "Only 3 rows have treatment=True"),
        (X.assign(treatment=X.index % 3), Y, "must be binary"),
        (X.rename(columns={"treatment": "Treatmnt"}), Y, "Did you mean 'Treatmnt'"),
        (X, np.r_[np.nan, Y[1:]], "missing in row 0"),
        (X, np.c_[Y, Y, Y], "one or two columns"),
        (X, Y > 2, "no density"),
        (X.assign(result=Y), Y, "also in X"),
        (X.assign(x=["1,5", *X["x"][1:]]), Y, "'x' must hold numbers.*'1,5'"),
        (X.assign(id="p" + X.index.astype(str)), Y, "1,000 different labels"),
    ],
)
def test_bad_data_are_explained(table, y, message):
    with pytest.raises(ValueError, match=message):
        InterventionalFlow().fit(table, y)


def test_the_embedding_refuses_an_arm_too_large_to_solve():
    with pytest.raises(ValueError, match="limit for a kernel mean embedding"):
        KernelMeanEmbedding().fit(*SOURCE.sample(20_004)[:2])


def test_the_generators_match_their_known_values():
    source = PolynomialNormal(3)
    densities = np.exp([source.log_density([0, 2, 5], arm) for arm in (0, 1)])
    expected = [[0.068696, 0.084870, 0.065924], [0.045416, 0.168889, 0.083315]]
    assert_allclose(densities, expected, atol=1e-6)
    potential = source.sample(200_000, random_state=0).potential
    assert_allclose(potential.std(axis=1), [4.0553, 4.0651], atol=0.03)
    moons = NoisyMoons().sample(10_000, random_state=0).potential
    assert_allclose(
        moons.mean(axis=1), [[0.5277, -0.1759], [0.1759, 0.5277]], atol=0.03
    )
    logs = [NoisyMoons().log_density(moons[arm], arm).mean() for arm in (0, 1)]
    assert_allclose(logs, [-2.849, -2.855], atol=0.03)
