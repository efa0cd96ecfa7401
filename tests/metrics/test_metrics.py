import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import spearmanr

from ctplan import DummyPlanner, Panel, PanelTransformer
from ctplan.datasets import TumorSimulator
from ctplan.metrics import (
    draw_windows,
    factual_windows,
    grp_score,
    paper_candidates,
    rcs_score,
    target_distance,
    usual_care_candidates,
)


def gappy_panel(timing):
    days = np.array([0, 1, 2, 3, 5, 6, 7, 8])
    table = pd.DataFrame({"id": 1, "t": days, "a": days * 10.0, "y": days + 0.5})
    table.loc[table["t"] == 7, "y"] = np.nan
    roles = {"subject": "id", "time": "t", "treatments": "a", "outcomes": "y"}
    return Panel(table, **roles, treatment_timing=timing)


def test_grp_runs_from_last_to_first_with_ties_as_half():
    assert [grp_score([row]) for row in ([0, 1, 2], [1, 1, 1], [2, 1, 0])] == [
        0,
        0.5,
        1,
    ]


def test_rcs_is_the_mean_spearman_correlation():
    scores, distances = np.random.default_rng(0).integers(6, size=(2, 4, 20))
    expected = [spearmanr(-s, d)[0] for s, d in zip(scores, distances, strict=True)]
    assert rcs_score(scores, distances) == pytest.approx(np.mean(expected))


def test_metrics_refuse_missing_values_and_wrong_shapes():
    with pytest.raises(ValueError, match="NaN"):
        grp_score([[np.nan, 1]])
    with pytest.raises(ValueError, match="one for each subject"):
        target_distance(np.zeros((3, 2)), np.zeros(2))


@pytest.mark.parametrize(("timing", "first"), [("after", 0), ("before", 1)])
def test_windows_skip_gaps_and_follow_the_timing(timing, first):
    rounds = draw_windows(gappy_panel(timing), 2, n_rounds=9, random_state=0)
    origins = [windows.history.table["t"].max() for windows in rounds]
    assert sorted(origins) == [0, 1, 6]
    for origin, windows in zip(origins, rounds, strict=True):
        assert windows.target["y"].item() == origin + 2.5
        assert_array_equal(
            windows.treatments.ravel(), (origin + first + np.r_[0, 1]) * 10
        )


def test_forecasts_are_scored_only_while_treatments_are_known():
    sequences = PanelTransformer().fit_transform(gappy_panel("after"))
    windows = factual_windows(sequences, n_outcomes=1, horizon=2)
    assert (windows.histories.lengths - 1).tolist() == [0, 1, 2, 5, 6, 7]
    assert windows.scored.sum(axis=1).tolist() == [2, 2, 2, 2, 2, 1]


def test_the_papers_candidates():
    doses = paper_candidates(np.full((50, 4, 2), 0.1), random_state=0)
    assert doses.shape == (50, 100, 4, 2)
    assert (doses[:, 0] == 0.1).all()
    assert doses[:, 1:81].mean() == pytest.approx(0.5, abs=0.01)
    moves = doses[:, 81:] - 0.1
    assert (moves == 0).mean() == pytest.approx(0.5, abs=0.02)
    assert 0.3 <= moves[moves != 0].min() < moves.max() <= 0.7

    flags = paper_candidates(np.zeros((50, 4, 2)), random_state=0)
    assert flags[:, 1:51].mean() == pytest.approx(0.5, abs=0.02)
    assert flags[:, 51:].mean() == pytest.approx(0.2, abs=0.02)


def test_ignoring_the_target_wins_the_papers_ranking_but_not_against_usual_care():
    panel = TumorSimulator(random_state=0).sample(400)
    (windows,) = draw_windows(panel, 4, min_history=21, random_state=0)
    dummy = DummyPlanner(strategy="lowest").fit(panel)
    easy, hard = (
        grp_score(dummy.score_plans(windows.history, candidates, windows.target))
        for candidates in (
            paper_candidates(windows.treatments, random_state=0),
            usual_care_candidates(windows, panel),
        )
    )
    assert easy > 0.97
    assert hard == pytest.approx(0.5, abs=0.05)
