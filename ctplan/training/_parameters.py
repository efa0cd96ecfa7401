"""Declaring an estimator's parameters as the fields of a dataclass."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from inspect import cleandoc
from numbers import Integral, Real
from typing import Any, TypeVar

from sklearn.utils._param_validation import Interval

Class = TypeVar("Class", bound=type)
Constraints = dict[str, list[Any]]
COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0, None, closed="left")
RATE = Interval(Real, 0, 1, closed="left")


def declare(estimator: Class, sections: Mapping[str, str]) -> Class:
    """Add a constructor that stores the fields, and fill in shared documentation.

    Each key of `sections` in the docstring gives way to its text, with the class's
    name and defaults.
    """
    # Python 3.13 strips a docstring's indentation and earlier versions do not.
    text = cleandoc(estimator.__doc__ or "")
    dataclass(kw_only=True, eq=False, repr=False)(estimator)
    defaults = {field.name: field.default for field in fields(estimator)}
    for mark, section in sections.items():
        if mark in text:
            text = text.replace(
                mark, cleandoc(section).format(name=estimator.__name__, **defaults)
            )
    estimator.__doc__ = text
    return estimator
