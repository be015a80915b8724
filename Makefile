PYTHON ?= python3
BIN := .venv/bin

# Without cached bytecode, every pytest process starts twice as slowly.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: eval test lint benchmark

# For example: make eval ARGS="--model PROVIDER/NAME -n 32"
eval: .venv/.embedding
	$(BIN)/pytest evals $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.dev
	$(BIN)/python benchmarks/speed.py $(ARGS)

# The stem names the extra to install.
.venv/.%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
