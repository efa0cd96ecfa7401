"""Values that can be worked out by hand."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize.elementwise import find_root
from scipy.stats import norm

from ctplan.bounds import BGM, LevelSet
from ctplan.datasets import TwoArms
from ctplan.nn.apid import curvature

FACTUAL = [-1, 0, 0.5, 1, 1.5, 2]
ANSWERS = {
    0: [
        [-2.1192, 0.2198, 0.6376, 1.1519, 1.7977, 2.3216],
        [1.6255, 0.7695, 0.3570, -0.2500, -2.3035, -2.7143],
    ],
    1: [
        [-0.7205, -0.2249, 0.3330, 0.8745, 1.2621, 1.6796],
        [1.1953, 0.8447, 0.3284, -0.2621, -0.8309, -1.6217],
    ],
}


@pytest.mark.parametrize("treatment", [0, 1])
def test_the_bijective_answers_on_the_multimodal_data(treatment):
    source = TwoArms("multimodal")
    assert_allclose(source.bgm(FACTUAL, treatment).T, ANSWERS[treatment], atol=1e-4)
    estimate = BGM().fit(*source.sample(300_000, random_state=0))
    assert_allclose(
        estimate.predict(FACTUAL, treatment).T, ANSWERS[treatment], atol=0.03
    )


def difference(u1, u2):
    return u1 - u2 + 1


def bent(u1, u2):
    """Has the distribution of `difference`, with other level sets above 1."""

    def equation(y, u1, u2):
        bend = 8 * (y - 1) ** 2
        return u1 - u2 - bend * abs(1 - u1 - u2) - 1 + (2 - y) * np.sqrt(bend + 1)

    roots = find_root(equation, (1.0, 2.0), args=(u1, u2)).x
    return np.where(u1 > u2, roots, difference(u1, u2))


def test_two_models_of_the_same_data_disagree_on_a_counterfactual():
    noise = np.meshgrid(*[(np.arange(300) + 0.5) / 300] * 2)
    assert np.mean(bent(*noise) > 1.5) == pytest.approx(0.125, abs=0.003)
    seen = LevelSet(lambda u1, u2: u1 + u2 - 1, 0)
    assert seen.mean(difference) == pytest.approx(1, abs=1e-5)
    assert seen.mean(bent) == pytest.approx(1.1141396, abs=1e-4)


def box_muller(u1, u2):
    return np.sqrt(-2 * np.log(u1)) * np.cos(np.pi * u2)


@pytest.mark.parametrize("y", [0.5, 1, 2])
def test_box_muller_is_normal_and_its_own_counterfactual(y):
    seen = LevelSet(box_muller, y)
    assert seen.density == pytest.approx(norm.pdf(y), abs=1e-5)
    assert seen.mean(box_muller) == pytest.approx(y, abs=1e-4)


@pytest.mark.parametrize(
    ("u1", "u2", "y", "expected"),
    [
        (0.5, 0.25, 0.8325546, 0.6497864),
        (0.2, 0.1, 1.706312, 1.811383),
        (0.5, 0.5, 0, 0),
    ],
)
def test_box_mullers_curvature(u1, u2, y, expected):
    assert box_muller(u1, u2) == pytest.approx(y, abs=1e-6)
    first = u1 + np.array([-1e-4, 0, 1e-4])
    second = np.arccos(box_muller(u1, u2) / np.sqrt(-2 * np.log(first))) / np.pi
    curve = torch.tensor(np.column_stack([first, second]))
    assert curvature(curve).item() == pytest.approx(expected, abs=2e-4)
