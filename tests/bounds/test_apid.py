import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ctplan
from ctplan.bounds import APID, BGM
from ctplan.datasets import TwoArms

TREATMENT, Y = TwoArms("multimodal").sample(random_state=100)
FACTUAL = [-1, 0, 0.5, 1, 2]


def quick(**settings):
    return APID(**{"n_blocks": 1, "n_steps": 1, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def apid():
    return quick(n_blocks=5, n_steps=15, learning_rate=0.04).fit(TREATMENT, Y)


@pytest.mark.parametrize("treatment", [0, 1])
def test_bounds_hold_both_bijective_answers_and_narrow_with_the_weight(apid, treatment):
    bounds = apid.predict_bounds(FACTUAL, treatment, curvature_weight=[0.1, 5, 1000])
    for name in ("same_direction", "opposite_direction"):
        assert bounds[name].between(bounds["low"], bounds["high"]).all()
    widths = (bounds["high"] - bounds["low"]).to_numpy().reshape(3, -1)
    assert (np.diff(widths, axis=0) <= 0).all()
    assert widths[0].mean() > widths[2].mean() + 1
    assert bounds[["low_distance", "high_distance"]].max(axis=None) < 0.03
    curvatures = bounds.groupby("curvature_weight")["high_curvature"].mean()
    assert curvatures[0.1] > 0.2 > 0.05 > curvatures[1000]


def test_a_bound_in_the_other_arms_tail_is_not_informative(apid):
    bounds = apid.predict_bounds([Y[:1000].max(), 0.5], curvature_weight=100)
    assert bounds["high_informative"].tolist() == [False, True]


def test_each_subject_may_have_their_own_treatment(apid):
    y = pd.Series([0.0, 1.0], ["first", "second"])
    alone = [apid.predict_bounds(y[:1], 0), apid.predict_bounds(y[1:], 1)]
    assert_frame_equal(apid.predict_bounds(y, [0, 1]), pd.concat(alone))


def test_units_labels_and_order_do_not_matter():
    labels = np.where(TREATMENT, "Yes", "no")[::-1]
    plain = quick().fit(TREATMENT, Y).predict_bounds(FACTUAL, 1)
    other = quick().fit(labels, 1000 * Y[::-1] + 5)
    scaled = other.predict_bounds(1000 * np.array(FACTUAL) + 5, "yes")
    assert_allclose((scaled["high"] - 5) / 1000, plain["high"], atol=1e-3)


def test_saving_and_plotting(apid, tmp_path):
    apid.save(tmp_path / "saved")
    loaded = ctplan.load(tmp_path / "saved")
    assert_frame_equal(loaded.predict_bounds(FACTUAL), apid.predict_bounds(FACTUAL))
    ax = loaded.plot(1, curvature_weight=[1, 10]).ax_
    assert (len(ax.collections), len(ax.lines)) == (2, 2)
    assert ax.get_ylabel() == "expected y with treatment = 0"


def test_all_tensors_follow_the_device(second_device):
    assert len(quick(device=second_device).fit(TREATMENT, Y).predict_bounds(0.0)) == 1


@pytest.mark.parametrize("estimator", [BGM, APID])
@pytest.mark.parametrize(
    ("treatment", "y", "message"),
    [
        (TREATMENT[:1004], Y[:1004], "Only 4 rows have treatment=1"),
        (np.arange(2000) % 3, Y, "must be binary, but it has 3 values"),
        (Y, Y, "must be binary, but it has 2,000 values"),
        (np.r_[np.nan, TREATMENT[1:]], Y, r"got nan in row 0"),
        (TREATMENT, np.r_[Y[:-1], np.nan], "missing in row 1999"),
        (TREATMENT, Y[1:], "2,000 treatments but 1,999 outcomes"),
        (TREATMENT, Y > 0, "continuous outcome"),
        (pd.Series(TREATMENT), pd.Series(Y)[::-1], "in another order"),
    ],
)
def test_bad_data_are_explained(estimator, treatment, y, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(treatment, y)


def test_bad_questions_are_explained(apid):
    with pytest.raises(ValueError, match="outcome 50 lies outside the data"):
        apid.predict_bounds([0, 50])
    with pytest.raises(ValueError, match=r"one of \[0, 1\], got 2"):
        apid.predict_bounds(0, treatment=2)
    with pytest.raises(ValueError, match="0 or more"):
        apid.predict_bounds(0, curvature_weight=-1)
