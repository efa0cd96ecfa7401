"""scikit-learn's own checks, of those that need no array to fit on."""

import re

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks

import ctplan

ESTIMATORS = [
    member
    for room in (ctplan, ctplan.density, ctplan.bounds)
    for member in map(vars(room).get, room.__all__)
    if isinstance(member, type) and issubclass(member, BaseEstimator)
]
CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_mixin_order",
    "check_estimators_unfitted",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_do_not_raise_errors_in_init_or_set_params",
]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_stock_checks_pass(estimator):
    for check in CHECKS:
        getattr(estimator_checks, check)(estimator.__name__, estimator())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_parameter_is_checked_and_documented(estimator):
    parameters = estimator().get_params(deep=False)
    assert parameters.keys() == estimator._parameter_constraints.keys()
    assert [
        name
        for name in parameters
        if not re.search(rf"\b{name}(, \w+)* : ", estimator.__doc__)
    ] == []
