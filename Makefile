PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv-lowest

.PHONY: demo test test-lowest

demo: .venv/.runtime
	$(BIN)/bdi-pomdp compile --model age-aware --grid 20 --dynamism 20 --planning-cost 4 \
		-o results/policy.npz
	$(BIN)/bdi-pomdp explain results/policy.npz -o results/policy.png
	$(BIN)/bdi-pomdp evaluate --grid 20 --dynamism 10,20,40 --planning-cost 4 \
		--agents bold,cautious,paper,survival,age-aware --trials 1000 -o results/demo

test: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -q
	$(BIN)/python tests/wheel/check.py

# The tests at the lowest version of each dependency that pyproject.toml admits. Those versions have
# no wheels for the newest Pythons, so use the oldest: make test-lowest PYTHON=python3.11
test-lowest: $(LOWEST)/.installed
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/pytest $(or $(TESTS),-n 2) -q

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--requirements pyproject.toml --editable . \
		$(addprefix --extra ,agentspeak dask dev docs gymnasium langgraph peers pettingzoo \
		pomdp-py py-trees smolagents storm)
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.runtime
