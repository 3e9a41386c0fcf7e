PYTHON ?= python3
BIN := .venv/bin
# The lock only constrains versions, so each target installs no more than it needs.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

.PHONY: demo ui test test-deployed lint bench lock clean

demo: .venv/.installed
	$(BIN)/kinscore demo

ui: .venv/.installed
	$(BIN)/kinscore demo --ui

test: .venv/.installed-test
	$(PYTEST) -m 'not deployed'

test-deployed: .venv/.installed-test
	$(PYTEST) -m deployed

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks

# Keeps the pinned versions where it can. To take new ones: make lock LOCK_FLAGS=--upgrade
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.lock $(LOCK_FLAGS)

clean:
	rm -rf .venv kinscore-demo dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kinscore needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing kinscore and Airflow into .venv. The first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-%: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing kinscore[$*] into .venv. The first time takes a few minutes."
	$(INSTALL) --editable '.[$*]'
	@touch .venv/.installed $@
