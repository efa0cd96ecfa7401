"""The blood pressure task on MIMIC-III, from MIMIC-Extract's hourly file."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ctplan.datasets._vitals import VITALS
from ctplan.panel import Panel

_OUTCOME = "diastolic blood pressure"
_TREATMENTS = ["vaso", "vent"]
_STATIC = ["gender", "ethnicity", "age"]
# MIMIC records every age above 89 as about 300.
_MAX_AGE = 90


def load_mimic_extract(
    path: str | PathLike[str],
    *,
    n_subjects: int | None = 5000,
    min_hours: int = 30,
    max_hours: int = 60,
    random_state: Any = None,
) -> Panel:
    """Load diastolic blood pressure under vasopressors and ventilation.

    Nothing is imputed or scaled, so nothing passes between patients or back in time.
    An hour's treatments act on that hour's readings, which are therefore forecast
    from earlier hours only.

    This needs the ``mimic`` extra, and credentials for MIMIC-III. It is tested on a
    generated file of the documented layout; the real file is untested. pandas can run
    code from an HDF5 file, so load only a file that you trust.

    Parameters
    ----------
    path : path-like
        MIMIC-Extract's ``all_hourly_data.h5``.
    n_subjects : int or None, default=5000
        The most stays to draw. None takes all.
    min_hours, max_hours : int, default=30 and 60
        Shorter stays are left out, and longer ones cut.
    random_state : int, default=None
        Seeds the draw.

    Returns
    -------
    Panel
        With 25 covariates, and gender, ethnicity and age as static features.
    """
    readings = _read(path, "vitals_labs_mean", [_OUTCOME, *VITALS])
    hours = readings.groupby("subject_id").size()
    stays = hours.index[hours >= min_hours].to_numpy()
    if not len(stays):
        raise ValueError(f"No stay in {path} lasts {min_hours} hours. Lower min_hours.")
    stays = np.random.default_rng(random_state).permutation(stays)[:n_subjects]
    table = readings.reset_index()
    table = table[table["subject_id"].isin(stays) & (table["hours_in"] < max_hours)]
    for key, names in (("interventions", _TREATMENTS), ("patients", _STATIC)):
        part = _read(path, key, names)
        table = table.join(part, on=part.index.names, validate="many_to_one")
    return Panel(
        table.assign(age=table["age"].clip(upper=_MAX_AGE)),
        subject="subject_id",
        time="hours_in",
        treatments=_TREATMENTS,
        outcomes=_OUTCOME,
        covariates=list(VITALS),
        static=_STATIC,
        treatment_timing="before",
    )


def _read(path: str | PathLike[str], key: str, names: list[str]) -> pd.DataFrame:
    table = pd.read_hdf(path, key)
    table.columns = table.columns.get_level_values(0)
    if missing := [name for name in names if name not in table.columns]:
        raise ValueError(
            f"The table {key!r} in {path} lacks {missing}. Use MIMIC-Extract's default "
            "output, in which variables are grouped."
        )
    return table[names]
