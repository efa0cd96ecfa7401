"""Files that earlier releases saved must open, and give the results that they did.

Run this file to write the folder of a new format.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ctplan
from ctplan import Panel, bounds, density
from ctplan.persistence import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("*/*.safetensors"))
ESTIMATORS = [
    member
    for room in (ctplan, density, bounds)
    for member in map(vars(room).get, room.__all__)
    if hasattr(member, "save")
]
SMALL = {"hidden_size": 4, "head_size": 4, "inference_size": 2, "max_horizon": 2}
SMALL |= {"max_epochs": 3, "n_blocks": 1, "n_steps": 3, "random_state": 0}


def records():
    """Irregular but fixed numbers, which no change to a random generator can alter."""
    row = np.arange(240)
    dose, level = np.sin(row**1.5) + 1, np.cos(row**1.3)
    return pd.DataFrame(
        {
            "id": row // 8,
            "day": pd.Timestamp(2024, 1, 1) + pd.to_timedelta(row % 8, "D"),
        }
        | {"dose": dose, "rest": np.where(np.sin(row**1.2) > 0, "yes", "no")}
        | {"ward": np.where(row // 8 % 2, "east", "west"), "level": level}
        | {"y": np.exp(level / 2 - np.roll(dose, 1))}
    )


def fit(estimator):
    table, accepted = records(), estimator.get_params()
    estimator.set_params(**{k: v for k, v in SMALL.items() if k in accepted})
    if isinstance(estimator, bounds.BGM):
        return estimator.fit(table["rest"], table["y"])
    if not hasattr(estimator, "plan"):
        estimator.set_params(treatment="rest")
        return estimator.fit(table[["rest", "ward", "level"]], table["y"])
    roles = {"treatments": ["dose", "rest"], "covariates": "level", "static": "ward"}
    return estimator.fit(Panel(table, subject="id", time="day", outcomes="y", **roles))


def results(estimator):
    """What was learned shows in these, and the details of the search do not."""
    if isinstance(estimator, bounds.BGM):
        answer = getattr(estimator, "predict_bounds", estimator.predict)
        return answer([0.2, 0.6], "no").to_numpy(float).ravel().tolist()
    if not hasattr(estimator, "plan"):
        return estimator.score_samples([0.2, 0.6, 1.1], "yes").tolist()
    given = np.array([[[0.5, "yes"], [1.5, "no"]]] * 2, dtype=object)
    summary = estimator.evaluate(records()[:13], given, ctplan.Range(0.2, 0.6)).summary
    return summary.to_numpy(float).ravel().tolist()


def plans(path):
    plan = ctplan.load(path).plan(records()[:13], 0.4, 2)
    return plan.treatments["dose"].tolist() + plan.trajectory["y_high"].tolist()


@pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_saved_file_gives_its_recorded_results(path):
    expected = json.loads((path.parent / "results.json").read_text())[path.stem]
    assert_allclose(results(ctplan.load(path)), expected, rtol=1e-3, atol=2e-3)


def test_every_estimator_has_a_file_of_the_current_format():
    folder = SAVED / f"format{FORMAT_VERSION}"
    assert {p.stem for p in folder.glob("*.safetensors")} == {
        e.__name__ for e in ESTIMATORS
    }


def test_a_new_process_gives_identical_plans():
    paths = [str(path) for path in FILES if path.stem.endswith("Planner")]
    script = "import runpy, sys, torch; torch.set_num_threads(1); "
    script += "print(list(map(runpy.run_path(sys.argv[1])['plans'], sys.argv[2:])))"
    output = subprocess.check_output([sys.executable, "-c", script, __file__, *paths])
    assert json.loads(output) == list(map(plans, paths))


if __name__ == "__main__":
    folder = SAVED / f"format{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    recorded = {}
    for each in ESTIMATORS:
        fitted = fit(each())
        fitted.save(folder / f"{each.__name__}.safetensors")
        recorded[each.__name__] = results(fitted)
    (folder / "results.json").write_text(json.dumps(recorded, indent=1) + "\n")
