"""What every planner must do when it is saved."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import ctplan
from ctplan import PanelTransformer, Range


def test_a_loaded_planner_gives_identical_plans(planner, history, tmp_path):
    planner.save(tmp_path / "planner")
    loaded = ctplan.load(tmp_path / "planner")
    assert loaded.get_params() == planner.get_params()
    assert vars(loaded).keys() == vars(planner).keys()
    before, after = (
        p.plan(history, {"pressure": Range(117, 119)}, 3) for p in (planner, loaded)
    )
    for table in ("treatments", "trajectory", "summary"):
        assert_frame_equal(
            getattr(after, table), getattr(before, table), check_exact=True
        )
    with pytest.raises(NotFittedError):
        clone(planner).save(tmp_path / "unfitted")


def test_the_file_holds_no_subjects_ids(make, clinic, tmp_path):
    table = clinic[::10].table
    named = table.assign(id="confidential " + table["id"].astype(str))
    make(max_epochs=1).fit(ctplan.Panel(named, **vars(clinic.roles))).save(
        tmp_path / "planner"
    )
    assert b"confidential" not in (tmp_path / "planner").read_bytes()


def test_parameters_changed_since_the_fit_do_not_spoil_the_file(
    make, clinic, history, tmp_path
):
    transformer = PanelTransformer(step="7D", ranges={"mg": (0, np.float64(100))})
    planner = make(max_epochs=1, transformer=transformer).fit(clinic[::10])
    changes = {
        "hidden_size": np.int64(6),
        "forecast_covariates": False,
        "max_horizon": 9,
    }
    planner.set_params(
        **{k: v for k, v in changes.items() if k in planner.get_params()}
    )
    planner.save(tmp_path / "planner")
    loaded = ctplan.load(tmp_path / "planner")
    assert loaded.transformer.ranges == {"mg": (0, 100)}
    assert loaded.score(history) == planner.score(history)
