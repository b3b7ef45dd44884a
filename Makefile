PYTHON ?= python3
VENV ?= .venv
# The release that the tests and figures were made with. Any from 2.2 works: make TORCH=torch
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

.PHONY: demo test test-dgl2 lint setup

demo: $(VENV)/.demo
	$(BIN)/surrograph demo -o report.html

test: setup
	$(BIN)/pytest $(ARGS)

# DGL 2.1.0 imports only beside these older releases, so it gets an environment of its own.
test-dgl2:
	$(PYTHON) -m venv .venv-dgl2
	.venv-dgl2/bin/pip install --quiet dgl==2.1.0 torch==2.2.1 torchdata==0.7.1 "numpy<2" \
		pyyaml pydantic packaging setuptools torch-geometric==2.6.1 pytest hypothesis -e .
	.venv-dgl2/bin/pytest tests/dgl $(ARGS)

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
