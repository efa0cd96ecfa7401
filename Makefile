PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs

demo: .venv/installed
	$(BIN)/python examples/plan_tumor.py

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup

# Torch's threads wait on each other, and crawl, if other jobs hold the cores.
docs: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/sphinx-build -W --keep-going -b html docs docs/_build/html

# The tested torch release goes in first; pyproject.toml allows a range.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
