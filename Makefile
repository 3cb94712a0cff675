PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/demo-installed
	$(BIN)/worthit demo

test: .venv/dev-installed
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run it on an idle machine. engine.py and whole_run.py need WORTHIT_TEST_DATA.
bench: .venv/dev-installed
	$(BIN)/python benchmarks/engine.py
	$(BIN)/python benchmarks/whole_run.py
	$(BIN)/python benchmarks/files.py
	$(BIN)/python benchmarks/scale.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[demo]"
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[demo,dev]"
	touch $@
