"""Describing the parameters that density estimators share."""

from typing import dataclass_transform

from ctplan.training import Class, declare

_COMMON = """
    treatment : str or int, default="treatment"
        The column of X that holds the binary treatment.
    scale : {{"auto", "linear", "log"}}, default="auto"
        The scale on which the outcome is modelled. "auto" takes a logarithm of a
        clearly skewed, non-negative one. Results are always in the outcome's units.
    min_propensity : float, default={min_propensity}
        A row whose chance of an arm is below this counts as unsupported there, and
        gets no inverse-propensity weight.
    random_state : int, default=None
        Seeds the fit."""
_NEURAL = """
    hidden_size : int, default={hidden_size}
        The width of the network's layers.
    n_folds : int, default={n_folds}
        Each row is predicted by a copy of the network that was trained without its
        fold.
    representation_noise, outcome_noise : float
        The deviations of the noise added in training, by default
        {representation_noise} and {outcome_noise}. The second is in deviations of the
        outcome.
    max_epochs : int or "auto", default="auto"
        The most passes over the data. "auto" allows a set number of updates.
    batch_size : int, default={batch_size}
        Rows in each update.
    learning_rate, weight_decay : float
        AdamW's peak rate and its decay of the weights, by default {learning_rate} and
        {weight_decay}.
    device : str, default="cpu"
        The torch device to train on.
    verbose : bool, default=None
        Whether to show a progress bar. By default, only in a terminal or a notebook."""
_ATTRIBUTES = """
    overlap_ : pandas.DataFrame
        For each arm: its ``rows``, their ``effective_rows`` after weighting, and the
        share of all rows that are ``unsupported`` in it. For that share the density
        rests on extrapolation."""
_EXAMPLE = """
    Examples
    --------
    >>> from ctplan.datasets import PolynomialNormal
    >>> X, y, _ = PolynomialNormal().sample(100, random_state=0)
    >>> estimator = {name}(random_state=0).fit(X, y)
    >>> bool(0.5 < estimator.probability(0, 5, treatment=1) < 0.95)
    True"""
_SECTIONS = {
    "%(example)s": _EXAMPLE,
    "%(common)s": _COMMON,
    "%(neural)s": _NEURAL + _COMMON,
    "%(attributes)s": _ATTRIBUTES,
}


@dataclass_transform(kw_only_default=True, eq_default=False)
def density_class(estimator: Class) -> Class:
    """Add a constructor that stores the fields, and finish the docstring."""
    return declare(estimator, _SECTIONS)
