ifeq ($(OS),Windows_NT)
PYTHON ?= py -3.14
BIN := .venv/Scripts
else
PYTHON ?= python3.14
BIN := .venv/bin
endif

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/weatherfix restore examples/snow.jpg demo/snow.jpg --compare demo/before-after.jpg --overwrite
	@echo "Open demo/before-after.jpg"

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed
	$(BIN)/python benchmarks/speed.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(PYTHON) -c "open('$@', 'w').close()"
