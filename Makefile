PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench faults

run: .venv/installed-run
	$(BIN)/tasktree agent

# Compiled first because these start many processes, and PYTHONDONTWRITEBYTECODE may be set.
test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 4

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks

faults: .venv/installed-test
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m tests.faults --store sqlite
	$(BIN)/python -m tests.faults --store postgres

EXTRAS_test := [postgres,test]
EXTRAS_bench := [bench,postgres,test]

.venv/installed-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
