PYTHON ?= python3
BIN := .venv/bin
# The pinned PyTorch has no wheel for macOS 13, where pip chooses the versions instead.
PINS ?= $(if $(filter 13.%,$(shell sw_vers -productVersion 2>/dev/null)),,--constraint constraints.txt)
INSTALL := $(BIN)/pip install --quiet $(PINS) --editable

.PHONY: benchmarks gpu-check quickstart test lint constraints

quickstart: .venv/.base
	$(BIN)/python -m mvrl.run -m sweeps=quickstart

test: .venv/.dev
	$(BIN)/python -m compileall -q mvrl  # once, and not in every process that a test starts
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy mvrl
	$(BIN)/lint-imports --no-cache
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --quiet

benchmarks: .venv/.dev  # every script at toy size, to show that it still runs
	OMP_NUM_THREADS=1 $(BIN)/python scripts/try_benchmarks.py

gpu-check: .venv/.base
	$(BIN)/python benchmarks/gpu_check.py

constraints:  # pin what .venv holds now
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing mvrl into .venv. The first time takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev,dashboard,grading]'
	@touch $@ .venv/.base
