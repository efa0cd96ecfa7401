"""Searches and cohorts give one result in this process, on loky and on Dask."""

import os

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV

from ctplan import VCIPPlanner
from ctplan.datasets import FeedbackSimulator
from ctplan.metrics import make_grp_scorer
from ctplan.planners._cohorts import in_blocks

PANEL = FeedbackSimulator(random_state=0).sample(300, n_steps=6)


@pytest.fixture(scope="module", params=["loky", "dask"])
def backend(request):
    if request.param == "loky":
        yield {"backend": "loky", "inner_max_num_threads": 1}
        return
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        distributed.Client(cluster),
    ):
        yield {"backend": "dask"}


def planner():
    return VCIPPlanner(max_epochs=1, max_horizon=2, random_state=0)


def test_a_search_gives_the_same_scores(backend):
    def search(n_jobs):
        scoring = {"grp": make_grp_scorer(2), "pid": lambda *_: os.getpid()}
        options = {"cv": 2, "refit": False, "error_score": "raise", "n_jobs": n_jobs}
        grid = GridSearchCV(planner(), {"hidden_size": [8]}, scoring=scoring, **options)
        return grid.fit(PANEL[:40]).cv_results_

    serial = search(1)
    with parallel_config(**backend):
        shared = search(2)
    assert_array_equal(shared["mean_test_grp"], serial["mean_test_grp"])
    assert os.getpid() not in (shared["split0_test_pid"], shared["split1_test_pid"])


def test_a_cohort_gets_the_same_plans(backend, capsys):
    fitted = planner().fit(PANEL[:40])
    serial = fitted.plan(PANEL, 0.0, 2)
    with parallel_config(**backend):
        shared = fitted.set_params(n_jobs=2, verbose=True).plan(PANEL, 0.0, 2)
        (workers,) = in_blocks(
            lambda block: (np.full(len(block), os.getpid()),),
            fitted.transformer_.transform(PANEL),
            n_jobs=2,
            verbose=False,
        )
    assert_frame_equal(shared.treatments, serial.treatments, check_exact=True)
    assert_frame_equal(shared.summary, serial.summary, check_exact=True)
    assert os.getpid() not in workers
    assert "300/300" in capsys.readouterr().err
