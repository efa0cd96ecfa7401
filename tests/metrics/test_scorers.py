import pickle

import numpy as np
import pytest
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
    cross_validate,
    learning_curve,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ctplan import DummyPlanner, MSMPlanner, Panel
from ctplan.datasets import FeedbackSimulator
from ctplan.metrics import make_grp_scorer, make_rcs_scorer, make_target_distance_scorer

SIMULATOR = FeedbackSimulator(confounding=0, random_state=0)
PANEL = SIMULATOR.sample(300, n_steps=8)
SCORERS = {
    "grp": make_grp_scorer(1),
    "rcs": make_rcs_scorer(SIMULATOR, 1),
    "distance": make_target_distance_scorer(SIMULATOR, 1),
}


def planner():
    return MSMPlanner(max_horizon=1, random_state=0)


def test_only_a_planner_that_heeds_the_target_scores_well():
    scorers = pickle.loads(pickle.dumps(SCORERS))
    blind, heeding = (
        {
            k: v.mean()
            for k, v in cross_validate(
                p, PANEL, scoring=scorers, cv=2, error_score="raise"
            ).items()
        }
        for p in (DummyPlanner(random_state=0), planner())
    )
    assert blind["test_grp"] == pytest.approx(0.5, abs=0.06)
    assert heeding["test_grp"] > 0.75
    assert heeding["test_rcs"] > 0.95 > 0.5 > blind["test_rcs"]
    assert blind["test_distance"] < -0.2 < -0.12 < heeding["test_distance"] < 0


def test_tools_that_subsample_keep_subjects_whole():
    def whole(estimator, X, y=None):
        assert (X.n_rows == 8).all()
        return SCORERS["grp"](estimator, X)

    options = {"scoring": whole, "cv": 2, "error_score": "raise", "random_state": 0}
    _, _, scores = learning_curve(
        planner(), PANEL, None, train_sizes=[0.5], shuffle=True, **options
    )
    search = HalvingGridSearchCV(
        planner(), {"weighting": [True]}, min_resources=100, refit=False, **options
    )
    assert np.min([*scores.ravel(), search.fit(PANEL).best_score_]) > 0.7


def test_a_pipeline_is_scored_on_what_its_planner_sees():
    def in_other_units(panel):
        table = panel.table.assign(
            y=10 * panel.table["y"], dose=5 * panel.table["dose"]
        )
        return Panel(table, **vars(panel.roles))

    pipeline = make_pipeline(FunctionTransformer(in_other_units), planner()).fit(PANEL)
    expected = SCORERS["grp"](planner().fit(PANEL), PANEL)
    assert SCORERS["grp"](pipeline, PANEL) == pytest.approx(expected, abs=0.005)
    with pytest.raises(ValueError, match="simulator cannot judge"):
        SCORERS["rcs"](pipeline, PANEL)


@pytest.mark.parametrize(
    "tool",
    [
        lambda p, **kw: GridSearchCV(p, {"max_horizon": [1]}, **kw).fit(PANEL),
        lambda p, **kw: RandomizedSearchCV(p, {"max_horizon": [1]}, n_iter=1, **kw).fit(
            PANEL
        ),
        lambda p, **kw: HalvingGridSearchCV(p, {"max_horizon": [1, 2, 3]}, **kw).fit(
            PANEL
        ),
        lambda p, **kw: HalvingRandomSearchCV(p, {"max_horizon": range(50)}, **kw).fit(
            PANEL
        ),
        lambda p, **kw: cross_validate(p, PANEL, **kw),
        lambda p, **kw: learning_curve(p, PANEL, None, shuffle=True, **kw),
    ],
)
def test_no_subject_is_on_both_sides_of_a_split(tool):
    class Remembering(DummyPlanner):
        def fit(self, X, y=None):
            self.seen_ = set(X.subjects)
            return self

    def check(estimator, X, y=None):
        if (
            set(X.subjects) != estimator.seen_
        ):  # Some tools also score the training set.
            shared.append(len(estimator.seen_ & set(X.subjects)))
        assert (X.n_rows == 8).all()
        return 0.0

    shared = []
    tool(Remembering(), scoring=check, error_score="raise")
    assert len(shared) >= 5
    assert not any(shared)
