PYTHON ?= python3
VENV ?= .venv
# The release that the tests and figures were made with. Any from 2.2 works: make TORCH=torch
TORCH ?= torch==2.13.0
CONDA ?= micromamba
BIN := $(VENV)/bin

.PHONY: demo docs test test-dgl2 test-loaders test-newest lint setup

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

# A new torch or PyG can send a model down a slow path and break nothing else. The zoo pins paths.
test-newest:
	$(PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install --quiet --upgrade torch torch-geometric
	.venv-newest/bin/pip install --quiet pytest hypothesis lightning pytorch-frame -e .
	.venv-newest/bin/pytest tests/zoo/test_pyg_zoo.py::test_samples_equal_plain_runs $(ARGS)

# PyG's neighbour loaders need compiled libraries, which conda-forge builds for an older torch.
test-loaders: .venv-loaders/.ready
	SURROGRAPH_REQUIRE_LOADERS=1 .venv-loaders/bin/python -m pytest tests/loaders $(ARGS)

.venv-loaders/.ready: pyproject.toml
	$(CONDA) create --quiet --yes --prefix ./.venv-loaders --override-channels -c conda-forge \
		python=3.11 pip "pytorch=2.7.*=cpu*" pytorch_geometric pyg-lib pytorch_sparse pytorch_cluster
	.venv-loaders/bin/python -m pip install --quiet pytest hypothesis -e .
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build --strict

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
