"""Whether each scorer picks settings whose plans really do land near their targets."""

from harness import make_planner, parser, run
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from ctplan import DummyPlanner
from ctplan.datasets import TumorSimulator
from ctplan.metrics import make_grp_scorer, make_rcs_scorer, make_target_distance_scorer

HORIZON = 4
SETTINGS = [
    {"learning_rate": [1e-5]},
    {"max_epochs": [1]},
    {"transformer__scales": ["linear"]},
    {"weight_decay": [100.0]},
    {},
]


def own_score(planner, panel, y=None):
    return planner.score(panel)


def job(label, seed):
    simulator = TumorSimulator(random_state=seed)
    panel, split = (
        simulator.sample(1500),
        ShuffleSplit(1, test_size=500, random_state=seed),
    )
    scoring = {
        "GRP": make_grp_scorer(HORIZON),
        "RCS": make_rcs_scorer(simulator, HORIZON),
        "score": own_score,
        "distance": make_target_distance_scorer(simulator, HORIZON),
    }
    options = {"scoring": scoring, "cv": split, "refit": False, "error_score": "raise"}
    for planner, grid in (
        (make_planner(label, seed), SETTINGS),
        (DummyPlanner(random_state=seed), {"strategy": ["usual", "lowest"]}),
    ):
        results = GridSearchCV(planner, grid, **options).fit(panel).cv_results_
        for index, settings in enumerate(results["params"]):
            scores = {name: results[f"mean_test_{name}"][index] for name in scoring}
            yield {"settings": str(settings or "default"), **scores}


if __name__ == "__main__":
    rows = run("selection", job, parser(__doc__, ["VCIP"], seeds=[0]).parse_args())
    print(rows.set_index(["method", "seed", "settings"]).round(3).to_string())
