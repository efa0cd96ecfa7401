"""Reading any saved estimator."""

from typing import Any

from ctplan import bounds, density, persistence, planners


def load(path: persistence.Location) -> Any:
    """Read an estimator from a file that its ``save`` method wrote.

    No code from the file is run. The estimator is on the CPU, wherever it was fitted;
    ``set_params(device=...)`` moves it.

    Parameters
    ----------
    path : path-like
        The file.

    Returns
    -------
    estimator
        Fitted, and giving the same results as the one that was saved.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from ctplan.bounds import BGM
    >>> with TemporaryDirectory() as folder:
    ...     BGM().fit([0, 1] * 10, range(20)).save(Path(folder, "model"))
    ...     load(Path(folder, "model"))
    BGM()
    """
    public = [
        getattr(room, name)
        for room in (planners, density, bounds)
        for name in room.__all__
    ]
    return persistence.load(
        path, [each for each in public if hasattr(each, "_saved_types")]
    )
