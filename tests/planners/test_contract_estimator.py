"""What every planner must do as a scikit-learn estimator."""

import copy

import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, RandomizedSearchCV
from sklearn.utils import estimator_html_repr

from ctplan import Panel, VCIPPlanner
from ctplan.constraints import Budget, Corridor, MaxChange
from ctplan.training._checkpoint import Checkpoint

TARGET = {"pressure": 118.0}


@pytest.fixture
def make_neural(make):
    if "checkpoint" not in make().get_params():
        pytest.skip("the planner trains no network")
    return make


def test_the_search_space_can_be_searched(make, clinic):
    planner = make(max_epochs=1)
    space = planner.search_space()
    for name, values in space.items():
        for choice in ParameterGrid({name: values}):
            clone(planner).set_params(**choice)._validate_params()
    space.pop("max_epochs", None)
    space["transformer__scales"] = ["linear"]
    search = RandomizedSearchCV(
        planner, space, n_iter=1, cv=2, error_score="raise", refit=False, random_state=0
    )
    assert -5 < search.fit(clinic[::3]).best_score_ < 1


def test_vcips_search_space_covers_the_papers():
    sizes = {8, 12, 16, 32}
    paper = {"hidden_size": sizes, "head_size": sizes, "inference_size": sizes}
    paper |= {"learning_rate": {0.01, 0.001}, "batch_size": {128, 256, 512, 1024}}
    paper |= {"dropout": {0, 0.1, 0.2, 0.3}, "max_epochs": {100}}
    space = VCIPPlanner.search_space()
    assert all(values <= set(space[name]) for name, values in paper.items())


def test_a_fitted_planner_shows_as_html(planner):
    page = estimator_html_repr(planner)
    assert type(planner).__name__ in page
    assert "Not fitted" not in page


def test_a_failed_fit_leaves_the_previous_one_whole(make, clinic, history):
    planner = make(max_epochs=1).fit(clinic[::10])
    before = planner.predict(history)
    with pytest.raises(ValueError, match="at least two subjects"):
        planner.fit(clinic[0])
    assert_frame_equal(planner.predict(history), before, check_exact=True)


def test_a_resumed_fit_equals_an_unbroken_one(
    make_neural, clinic, history, tmp_path, monkeypatch
):
    planner, panel = make_neural(max_epochs=3, dropout=0.1), clinic[::10]
    unbroken = clone(planner).fit(panel)
    save, n_epochs = Checkpoint.on_epoch_end, []

    def save_and_stop(self, net, **kwargs):
        save(self, net)
        n_epochs.append(1)
        if len(n_epochs) == len(unbroken.history_) - 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "on_epoch_end", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        planner.set_params(checkpoint=tmp_path).fit(panel)
    resumed = clone(planner).fit(panel)
    assert len(n_epochs) == len(unbroken.history_)
    assert_frame_equal(resumed.history_, unbroken.history_, check_exact=True)
    assert_frame_equal(
        resumed.predict(history), unbroken.predict(history), check_exact=True
    )
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_serves_only_the_fit_that_left_it(clinic, tmp_path, monkeypatch):
    planner = VCIPPlanner(max_epochs=2, max_horizon=2, random_state=0)
    monkeypatch.setattr(type(tmp_path), "unlink", lambda *_, **__: None)
    planner.set_params(checkpoint=tmp_path).fit(clinic[:20]).fit(clinic[:21])
    planner.set_params(learning_rate=0.02).fit(clinic[:20])
    assert len(list(tmp_path.iterdir())) == 3
    with pytest.raises(ValueError, match="needs an integer random_state"):
        planner.set_params(random_state=None).fit(clinic[:20])


def test_a_warm_start_goes_on_from_the_last_fit(
    make_neural, planner, new_patients, history, tmp_path
):
    warm = copy.deepcopy(planner).set_params(
        warm_start=True, max_epochs=1, learning_rate=1e-4, max_horizon=4
    )
    table = new_patients[50:].table
    more = Panel(table[table.columns[::-1]], **vars(new_patients.roles))
    cold = clone(warm).fit(more)
    assert warm.fit(more).score(new_patients[:50]) > cold.score(new_patients[:50]) + 0.3
    assert not warm.predict(history)[:3].equals(planner.predict(history)[:3])
    with pytest.raises(ValueError, match="another shape"):
        warm.set_params(hidden_size=6).fit(more)


def test_a_missing_device_is_explained(make_neural, clinic):
    with pytest.raises(ValueError, match="cannot use device='cuda:99'"):
        make_neural(device="cuda:99").fit(clinic)


def test_all_tensors_follow_the_device(make_neural, clinic, history, second_device):
    planner = make_neural(max_epochs=1, device=second_device).fit(clinic[::20])
    if isinstance(planner, VCIPPlanner):
        ablated = clone(planner).set_params(step_likelihood=False, objective="elbo")
        ablated.fit(clinic[::20]).plan(history[:1], TARGET, 2)
    limits = [Budget("mg", 150), MaxChange("mg", 30), Corridor("weight", high=72)]

    def plan():
        found = planner.plan(
            history[:2], TARGET, 2, constraints=limits, prefer={"mg": 1}
        )
        scores = planner.score_plans(history[:2], found.treatments, TARGET)
        return found.summary.assign(score=scores[:, 0])

    away = plan()
    planner.set_params(device="cpu")
    assert_frame_equal(plan(), away)
