import ast
import subprocess
import sys
from pathlib import Path

import pytest

import ctplan

MAY_IMPORT = {
    "panel": set(),
    "nn": set(),
    "training": set(),
    "plot": set(),
    "planning": {"panel", "plot"},
    "metrics": {"panel", "planning", "plot"},
    "datasets": {"panel", "planning"},
    "planners": {
        "panel",
        "nn",
        "training",
        "plot",
        "planning",
        "metrics",
        "persistence",
    },
    "density": {"panel", "nn", "training", "plot", "persistence"},
    "bounds": {"panel", "nn", "training", "plot", "persistence"},
}


@pytest.mark.parametrize("room", MAY_IMPORT)
def test_a_subpackage_imports_only_what_it_may(room):
    modules = set()
    for path in (Path(ctplan.__file__).parent / room).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                modules.add(node.module)
            elif isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
    rooms = {name.split(".")[1] for name in modules if name.startswith("ctplan.")}
    assert rooms <= MAY_IMPORT[room] | {room}
    if room == "nn":
        assert not {name.split(".")[0] for name in modules} & {"pandas", "sklearn"}


def test_importing_the_package_does_not_load_matplotlib():
    script = "import sys, ctplan; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
