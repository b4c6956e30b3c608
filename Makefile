PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/.runtime
	$(BIN)/bdi-pomdp compile --grid 20 --dynamism 20 --planning-cost 4 -o results/policy.npz
	$(BIN)/bdi-pomdp explain results/policy.npz -o results/policy.png
	$(BIN)/bdi-pomdp evaluate --grid 20 --dynamism 10,20,40 --planning-cost 4 \
		--agents bold,cautious,dds,paper,results/policy.npz --trials 1000 -o results/demo

test: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 -q
	$(BIN)/python tests/wheel/check.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.development: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.runtime
