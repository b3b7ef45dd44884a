PYTHON ?= python3
VENV ?= .venv
# The release that the tests and figures were made with. Any from 2.2 works: make TORCH=torch
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

.PHONY: demo test lint setup

demo: $(VENV)/.demo
	$(BIN)/surrograph demo -o report.html

test: setup
	$(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: $(VENV)/.dev

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "$(TORCH)" -e ".[pyg]"
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "$(TORCH)" -e ".[dev]"
	$(BIN)/pip install --quiet --no-deps ./examples/surrograph-example-plugin
	touch $@ $(VENV)/.demo
