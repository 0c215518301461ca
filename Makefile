PYTHON ?= python3
BIN := .venv/bin

OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.15
TESTS ?= -n 4

.PHONY: run test test-quick test-all lint bench faults compat compat-lowest compat-newest

run: .venv/installed-run
	$(BIN)/tasktree agent

test: .venv/installed-test
	$(MAKE) --no-print-directory --jobs 2 lint test-quick

# Compiled first because these start many processes, and PYTHONDONTWRITEBYTECODE may be set.
# The tests wait for half of their time, so it takes six processes to keep two cores busy.
test-quick: .venv/installed-test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 6 -m 'not slow'

test-all: lint .venv/provider/bin/oidc-provider-mock $(if $(shell command -v micromamba),.venv/django6/installed)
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
	$(BIN)/python -m tests.histories --store sqlite --count 10000
	$(BIN)/python -m tests.histories --store postgres --count 1000

compat: compat-lowest compat-newest

# The oldest release of each dependency that pyproject.toml allows. The test tools are the newest,
# but for FastAPI, which must fit that Starlette.
compat-lowest: .venv/installed-compat .venv/provider/bin/oidc-provider-mock
	$(BIN)/uv venv --quiet --clear --seed --python $(OLDEST_PYTHON) .venv/lowest
	$(BIN)/uv pip compile --quiet --python .venv/lowest --resolution lowest-direct --no-deps --no-strip-extras \
		--extra postgres --extra oidc pyproject.toml > .venv/lowest/bounds.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/lowest --override .venv/lowest/bounds.txt \
		--editable '.[postgres,test]' 'fastapi<0.117'
	.venv/lowest/bin/pytest $(TESTS)

# uv downloads this Python if the machine lacks it. NEWEST_PYTHON may also be a path.
compat-newest: .venv/installed-compat .venv/provider/bin/oidc-provider-mock
	$(BIN)/uv venv --quiet --clear --seed --python $(NEWEST_PYTHON) .venv/newest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/newest --editable '.[postgres,test]'
	.venv/newest/bin/pytest $(TESTS)

# The login provider for the tests of single sign-on. It is kept apart because it needs an older Authlib.
.venv/provider/bin/oidc-provider-mock:
	$(PYTHON) -m venv .venv/provider
	.venv/provider/bin/pip install --quiet --disable-pip-version-check oidc-provider-mock==0.3.4 'authlib<1.7'

# Django 6, for the tests of the django.tasks backend. It needs Python 3.12 or later, which conda-forge has.
.venv/django6/installed: pyproject.toml
	test -x .venv/django6/bin/pip || micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/django6" \
		--override-channels --channel conda-forge python=3.12 pip
	.venv/django6/bin/pip install --quiet --disable-pip-version-check --editable '.[postgres]' 'django>=6,<7'
	touch $@

EXTRAS_compat := [compat]
EXTRAS_test := [postgres,test]
EXTRAS_bench := [bench,postgres,test]

.venv/installed-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.$(EXTRAS_$*)'
	touch $@
