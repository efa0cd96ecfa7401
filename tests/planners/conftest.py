import numpy as np
import pandas as pd
import pytest

import ctplan
from ctplan import DummyPlanner, Panel

PLANNERS = [
    getattr(ctplan, name) for name in ctplan.__all__ if name.endswith("Planner")
]
DIETS = {"plain": 0.0, "low salt": -1.0, "rich": 1.0}


def make_clinic(n_subjects, seed):
    """Records with every kind of column, gaps and uneven lengths, and known effects.

    Each step, pressure moves by -0.04 a mg, by -1 with a walk and by the diet's value.
    """
    rng = np.random.default_rng(seed)
    pressure, weight, stress = rng.normal(size=(3, n_subjects))
    sex, age = rng.choice(["f", "m"], n_subjects), rng.uniform(30, 80, n_subjects)
    rows = []
    for week in range(16):
        dose = rng.uniform(-20, 110, n_subjects).clip(0, 100)
        walk, diet = rng.random(n_subjects) < 0.4, rng.choice(list(DIETS), n_subjects)
        rows.append(
            pd.DataFrame(
                {"site": np.arange(n_subjects) % 2, "id": np.arange(n_subjects) // 2}
                | {"date": pd.Timestamp("2024-01-01") + pd.Timedelta(weeks=week)}
                | {"mg": dose, "walk": walk, "diet": diet, "sex": sex, "age": age}
                | {"pressure": pressure + 120, "weight": weight + 70, "stress": stress}
            )
        )
        effect = np.array([DIETS[name] for name in diet])
        noise = rng.normal(0, 0.2, (3, n_subjects))
        pressure = (
            0.7 * pressure + 2 - 0.04 * dose - walk + effect + stress / 2 + noise[0]
        )
        weight = 0.9 * weight + effect / 2 + noise[1]
        stress = 0.5 * stress + noise[2]
    table = pd.concat(rows)
    weeks = np.repeat(np.arange(16), n_subjects)
    followed = weeks < np.tile(rng.integers(11, 17, n_subjects), 16)
    table = table[followed & ((rng.random(len(table)) > 0.02) | (weeks >= 8))].copy()
    for name in ("pressure", "weight", "stress"):
        table[name] = table[name].mask(rng.random(len(table)) < 0.05)
    return Panel(
        table,
        subject=["site", "id"],
        time="date",
        treatments=["mg", "walk", "diet"],
        outcomes=["pressure", "weight"],
        covariates="stress",
        static=["sex", "age"],
    )


@pytest.fixture(scope="session")
def clinic():
    return make_clinic(300, seed=0)


@pytest.fixture(scope="session")
def new_patients():
    return make_clinic(100, seed=1)


@pytest.fixture(scope="session")
def history(new_patients):
    origins = pd.Timestamp("2024-01-01") + pd.to_timedelta([8, 9, 10] * 2, unit="W")
    return new_patients[:6].until(origins)


@pytest.fixture(scope="session", params=PLANNERS, ids=lambda cls: cls.__name__)
def planner_class(request):
    return request.param


@pytest.fixture(scope="session")
def make(planner_class):
    """Build the planner under test, with settings that fit quickly."""

    def build(**settings):
        planner = planner_class(random_state=0, max_horizon=3)
        quick = {"max_epochs": 15, "batch_size": 32} | settings
        accepted = planner.get_params()
        return planner.set_params(**{k: v for k, v in quick.items() if k in accepted})

    return build


@pytest.fixture(scope="session")
def planner(make, clinic):
    return make().fit(clinic)


@pytest.fixture
def learner(planner):
    if isinstance(planner, DummyPlanner):
        pytest.skip("the dummy ignores its target by design")
    return planner
