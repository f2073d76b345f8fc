PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint acceptance bench tools

demo: .venv/.base
	$(BIN)/cennkit demo

test: tools lint
	$(BIN)/pytest --numprocesses auto

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The same tests at their full counts.
acceptance: tools .venv/.dev
	$(BIN)/pytest --numprocesses auto --acceptance --timeout 3600

bench: tools .venv/.bench
	$(BIN)/python -m benchmarks $(ONLY)

tools:
	scripts/system-tools.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
