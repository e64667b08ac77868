PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run demo test lint interop bench

run: $(READY)
	$(BIN)/spillway serve $(ARGS)

demo: $(READY)
	$(BIN)/spillway demo $(ARGS)

test: $(READY)
	$(BIN)/pytest -n auto $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

interop: $(READY)
	$(BIN)/python -m ops.interop $(ARGS)

bench: $(READY)
	$(BIN)/python -m ops.benchmarks $(ARGS)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
