PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/installed-run
	$(BIN)/tasktree agent

test: lint
	$(BIN)/pytest -n 3

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

EXTRAS_test := [postgres,test]

.venv/installed-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
