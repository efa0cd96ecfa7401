"""Declaring planners' parameters, and describing those that several share."""

from typing import dataclass_transform

from ctplan.training import Class, declare

_COMMON = """
    max_horizon : int, default={max_horizon}
        The most steps that can be planned or forecast.
    validation_fraction : float, default={validation_fraction}
        The share of subjects held out, to stop training and to calibrate intervals.
    transformer : PanelTransformer, default=None
        Overrides the time step, treatment kinds and ranges, scales and encodings.
    n_jobs : int, default=None
        The number of processes that plan, rank and forecast for a large cohort.
    verbose : bool, default=None
        Whether to show progress bars. By default, only in a terminal or a notebook.
    random_state : int, default=None
        Seeds the fit. A fitted planner always gives the same answer."""
_NEURAL = """
    hidden_size : int, default={hidden_size}
        The width of the network's summary of a history.
    max_epochs : int or "auto", default="auto"
        The most passes over the data in each stage of training. The learning rate
        falls to zero over them. "auto" allows a set number of updates, within 5 to
        200 epochs.
    batch_size : int or "auto", default="auto"
        Subjects in each update. "auto" makes about 28 batches, of 4 to 64.
    learning_rate : float, default={learning_rate}
        The peak rate of AdamW.
    weight_decay : float or "auto", default="auto"
        AdamW's decay of the weights. "auto" falls from 1, with up to 10,000 readings
        of the outcomes, to 0.1 with 50,000.
    dropout : float, default={dropout}
        The dropout rate.
    averaging : float, default={averaging}
        The decay of the moving average of the weights, which is what is validated
        and kept. 0 turns averaging off.
    patience : int, default={patience}
        Stop after this many epochs without a better validation loss.
    device : str, default="cpu"
        The torch device. Changing it moves a fitted planner.
    warm_start : bool, default=False
        Go on from the weights of the last fit, with its scales and encodings.
    checkpoint : path-like, default=None
        A folder in which to keep the state of training after every epoch. Repeating
        a fit that was stopped then resumes it. It needs an integer `random_state`."""
_BASELINE = """
    forecast_covariates : bool, default=True
        Forecast the covariates along with the outcomes. False drops them after the
        origin, which biases longer forecasts if they drive later treatments.
    head_reads_current : bool, default=True
        Let the outcome head read the current observations beside the representation.
        False is the published design, in which balancing can hide a confounder."""
_TRANSFORMER = """
    balancing : {{"confusion", "reversal"}}, default="confusion"
        The counterfactual domain confusion loss, or gradient reversal.
    balance : float or "auto", default="auto"
        The weight of balancing: by default 0.01 for confusion and 1 for reversal.
        0 turns it off.
    n_heads : int, default={n_heads}
        Attention heads. They must divide `hidden_size`.
    n_blocks : int, default={n_blocks}
        Transformer blocks.
    positions : {{"relative", "fixed", "absolute"}}, default="relative"
        Learned relative position codes, sinusoidal ones, or absolute ones.
    max_distance : int, default={max_distance}
        Steps further back than this share one relative code.
    attention_dropout : float, default={attention_dropout}
        The dropout rate of attention weights."""
_NEURAL_ATTRIBUTES = """
    transformer_ : PanelTransformer
        The fitted transformer.
    model_ : torch.nn.Module
        The network, at the weights that validated best.
    history_ : pandas.DataFrame
        The training and validation loss, by stage and epoch."""
_EXAMPLE = """
    Examples
    --------
    >>> from ctplan.datasets import FeedbackSimulator
    >>> panel = FeedbackSimulator(random_state=0).sample(40)
    >>> planner = {name}(max_epochs=1, max_horizon=3, random_state=0).fit(panel)
    >>> plan = planner.plan(panel[0].until(10), target=0.0, horizon=3)
    >>> plan.treatments["step"].tolist()
    [10, 11, 12]"""
_SECTIONS = {
    "%(example)s": _EXAMPLE,
    "%(common)s": _COMMON,
    "%(neural)s": _NEURAL + _COMMON,
    "%(baseline)s": _BASELINE + _NEURAL + _COMMON,
    "%(transformer)s": _TRANSFORMER + _BASELINE + _NEURAL + _COMMON,
    "%(neural_attributes)s": _NEURAL_ATTRIBUTES,
}


@dataclass_transform(kw_only_default=True, eq_default=False)
def planner_class(planner: Class) -> Class:
    """Give a planner a constructor that stores its fields, and finish its docstring."""
    return declare(planner, _SECTIONS)
