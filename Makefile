PYTHON ?= python3
BIN := .venv/bin

LOWEST ?= .venv/lowest

.PHONY: demo test test-lowest lint bench bench-scale

demo: .venv/demo-installed
	$(BIN)/worthit demo

test: .venv/dev-installed
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

# Installs exactly each dependency's lower bound. TESTS=tests/files runs some of the tests, and
# TORCH=2.13.0 takes that torch instead, where the lowest comes only with gigabytes of CUDA.
test-lowest:
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	sed -n '/^\(dependencies\|train\)/,/^]/s/^ *"\([^>]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml \
		$(if $(TORCH),| sed 's/^torch==.*/torch==$(TORCH)/') > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/python -m pip install -q -c $(LOWEST)/lowest.txt -e ".[demo,dev]"
	$(LOWEST)/bin/pytest -q -n 2 --dist loadfile --no-loadscope-reorder $(TESTS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run these on an idle machine, with WORTHIT_TEST_DATA set.
bench: .venv/dev-installed
	$(BIN)/python benchmarks/tuned_advice.py
	$(BIN)/python benchmarks/whole_run.py
	$(BIN)/python benchmarks/warm.py
	$(BIN)/python benchmarks/engine.py --repeats 1
	$(BIN)/python benchmarks/lora.py
	$(BIN)/python benchmarks/replay.py
	$(BIN)/python benchmarks/ask.py
	$(BIN)/python benchmarks/advice.py

bench-scale: .venv/dev-installed
	$(BIN)/python benchmarks/ask.py --growth
	$(BIN)/python benchmarks/replay.py --scale
	$(BIN)/python benchmarks/files.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/energy.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[demo]"
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[demo,dev]"
	touch $@
