import numpy as np
import pandas as pd
import pytest

from ctplan import GNetPlanner
from ctplan.datasets import ICUSimulator, load_mimic_extract
from ctplan.datasets._vitals import VITALS

pytestmark = pytest.mark.filterwarnings("ignore:::tables.attributeset")

KEYS = ["subject_id", "hadm_id", "icustay_id"]
HOURS = {3: 15, 17: 45, 18: 120, 40: 30, 95: 61, 96: 50}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A file of MIMIC-Extract's layout, in which a reading is its hour plus the id."""
    path, rng = tmp_path_factory.mktemp("mimic") / "hourly.h5", np.random.default_rng(0)
    rows = [(i, i + 100, i + 200, h) for i, n in HOURS.items() for h in range(n)]
    index = pd.MultiIndex.from_tuples(rows, names=[*KEYS, "hours_in"])
    ids, hours = (index.get_level_values(level).to_numpy() for level in (0, 3))
    names = sorted([*VITALS, "diastolic blood pressure", "weight"])
    vitals = pd.DataFrame(dict.fromkeys(names, 1.0 * ids + hours), index)
    vitals.loc[(ids == 18) & (hours < 5), "glucose"] = np.nan
    vitals.loc[ids == 40, "sodium"] = np.nan
    vitals["calcium urine"], vitals["magnesium"] = np.nan, 2.0
    vitals.columns = pd.MultiIndex.from_product(
        [names, ["mean"]], names=["LEVEL2", "Aggregation Function"]
    )
    vitals.to_hdf(path, key="vitals_labs_mean")
    flags = {"vent": hours // 8 % 2, "vaso": (hours + ids) // 5 % 2, "milrinone": 0}
    pd.DataFrame(flags, index).to_hdf(path, key="interventions")
    patients = {
        "gender": pd.Categorical(list("FMFMFM")),
        "ethnicity": pd.Categorical(
            ["WHITE", "ASIAN"] * 3, ["ASIAN", "OTHER", "WHITE"]
        ),
        "age": [50, 300.2, 61, 72, 33, 80],
        "mort_icu": rng.integers(2, size=6),
    }
    patients = pd.DataFrame(patients, index.droplevel("hours_in").unique())
    patients.to_hdf(path, key="patients", format="table")
    return path


def test_stays_are_selected_and_nothing_moves_between_patients_or_hours(path):
    panel = load_mimic_extract(path)
    table = panel.table.set_index(["subject_id", "hours_in"], drop=False)
    assert dict(zip(panel.subjects, panel.n_rows, strict=True)) == {
        17: 45,
        18: 60,
        40: 30,
        95: 60,
        96: 50,
    }
    assert panel.roles.treatments == ("vaso", "vent")
    assert (table["heart rate"] == table["subject_id"] + table["hours_in"]).all()
    assert (table["vent"] == table["hours_in"] // 8 % 2).all()
    assert table.loc[18, "glucose"].isna().sum() == 5
    assert table.loc[40, "sodium"].isna().all()
    assert table["age"].max() == 90
    assert len(load_mimic_extract(path, n_subjects=2)) == 2


def test_the_panel_can_be_fitted_and_simulated_on(path):
    panel = load_mimic_extract(path)
    planner = GNetPlanner(max_epochs=1, random_state=0).fit(panel)
    assert np.isfinite(
        planner.plan(panel, 60, 2).summary["diastolic blood pressure"]
    ).all()
    assert ICUSimulator(panel).sample(5).table[["y1", "y2"]].notna().all(axis=None)
