"""Descriptions of the parameters and attributes that planners share."""

from inspect import cleandoc
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_COMMON = """
    max_horizon : int, default=12
        The most steps that can be planned or forecast.
    validation_fraction : float, default=0.1
        The share of subjects held out, to stop training and to calibrate intervals.
    transformer : PanelTransformer, default=None
        Overrides the time step, treatment kinds and ranges, scales and encodings.
    random_state : int, default=None
        Seeds the fit. A fitted planner always gives the same answer.
"""
_TRAINING = """
    hidden_size : int, default=32
        The width of the network's summary of a history.
    max_epochs : int, default=100
        The most passes over the data. The learning rate falls to zero over them.
    batch_size : int or "auto", default="auto"
        Subjects in each update. "auto" makes about 28 batches, of 4 to 256.
    learning_rate : float, default=0.01
        The peak rate of AdamW.
    weight_decay : float, default=0.1
        AdamW's decay of the weights.
    patience : int, default=30
        Stop after this many epochs without a better validation loss.
    device : str, default="cpu"
        The torch device.
    verbose : bool, default=None
        Whether to show a progress bar. By default, only in a terminal or a notebook.
"""
_NEURAL_ATTRIBUTES = """
    transformer_ : PanelTransformer
        The fitted transformer.
    model_ : torch.nn.Module
        The network, at the weights that validated best.
    history_ : pandas.DataFrame
        The training and validation loss of each epoch.
"""
_SECTIONS = {
    "%(common)s": _COMMON,
    "%(neural)s": _TRAINING.rstrip() + _COMMON,
    "%(neural_attributes)s": _NEURAL_ATTRIBUTES,
}


def documented(planner: Class) -> Class:
    """Fill the shared sections into a planner's docstring."""
    # Python 3.13 strips a docstring's indentation and earlier versions do not.
    text = cleandoc(planner.__doc__ or "")
    for mark, section in _SECTIONS.items():
        text = text.replace(mark, cleandoc(section))
    planner.__doc__ = text
    return planner
