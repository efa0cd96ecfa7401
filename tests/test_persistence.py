import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from ctplan import persistence
from ctplan.panel import Scale


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved"


def test_values_come_back_as_they_were(path):
    values = {1: (np.inf, True, None), "b": [Scale(2.0), pd.Timedelta("6h")]}
    persistence.write([values, np.eye(3)[::2].T], path, [Scale])
    loaded, array = persistence.read(path, [Scale])
    assert loaded == values
    assert array.tolist() == [[1, 0], [0, 0], [0, 1]]


def test_a_failed_save_leaves_the_previous_file_and_nothing_else(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    persistence.write("old", path, [])
    with pytest.raises(TypeError, match="Generator cannot be saved"):
        persistence.write(np.random.default_rng(), path, [])
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        persistence.write("new", path, [])
    assert persistence.read(path, []) == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_save_that_is_killed_leaves_the_previous_file(path):
    persistence.write("old", path, [])
    script = """
import os, pathlib, sys
from ctplan import persistence
def write_half(arrays, draft, metadata):
    draft.write_bytes(b"half a file")
    os._exit(9)
persistence.save_file = write_half
persistence.write("new", sys.argv[1], [])
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert persistence.read(path, []) == "old"


def test_a_truncated_file_is_refused(path):
    persistence.write(np.ones(100), path, [])
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(ValueError, match="cut short"):
        persistence.read(path, [])


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "not ctplan's"),
        ({"ctplan": "2"}, "format 2.*Upgrade"),
        ({"ctplan": "1", "content": json.dumps(["Unlisted", ["dict", []]])}, "damaged"),
    ],
)
def test_a_foreign_or_newer_file_is_refused(path, metadata, message):
    save_file({"x": np.ones(1)}, path, metadata)
    with pytest.raises(ValueError, match=message):
        persistence.read(path, [Scale])
