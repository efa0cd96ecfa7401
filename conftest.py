from pathlib import Path

import matplotlib
import pytest
import torch
from hypothesis import settings

matplotlib.use("Agg")
# The models are small, so more threads only add contention.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Outside data sets, which are not part of the project."""
    folder = Path(__file__).parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data sets are not present")
    return folder


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send the tests that share a fitted model to one worker, so it is fitted once."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        planner = parameters.get("planner_class")
        item.add_marker(
            pytest.mark.xdist_group(planner.__name__ if planner else item.path.stem)
        )
