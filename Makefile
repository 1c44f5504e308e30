SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(SUPPORTED)' 2> /dev/null && echo $$name && break; done)
BIN := .venv/bin
# More workers than cores, since several tests mostly wait for a daemon or a connector.
PYTEST := $(BIN)/pytest --numprocesses 4

export DAGSTER_DISABLE_TELEMETRY := 1
export DO_NOT_TRACK := 1

.PHONY: install demo test test-long live lint format bench constraints

install: .venv/installed

# Bytecode is compiled here, since imports are three times slower without it.
.venv/installed: pyproject.toml constraints.txt
	@$(or $(PYTHON),false) -c '$(SUPPORTED)' || { \
		echo 'Install Python 3.11, 3.12 or 3.13. If it is not on PATH, add PYTHON=/path/to/python.' >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --compile --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q kds_etl
	touch $@

# Debezium's jars, which only tests need.
.venv/installed-live: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[live]'
	touch $@

demo: install
	$(BIN)/kds-etl demo

test: .venv/installed-live
	$(PYTEST) --dist loadscope --no-loadscope-reorder -m 'not slow and not long'

test-long: .venv/installed-live
	$(PYTEST) --dist loadscope -m long

# Needs MySQL's mysqld on PATH. LIVE_SEEDS="4 5" picks other workloads.
live: .venv/installed-live
	$(BIN)/pytest tests/live -m ''

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint dbt_project/models dbt_project/analyses

format: install
	$(BIN)/ruff check --fix --quiet .
	$(BIN)/ruff format .

# Each peer has an environment of its own, with its telemetry turned off by the benchmarks.
bench: install .venv/peers/dlt/installed .venv/peers/frictionless/installed
	$(BIN)/python -m benchmarks.throughput .venv/peers/dlt/bin
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.small_batches
	$(BIN)/python -m benchmarks.latency --seconds 30
	$(BIN)/pytest --quiet --capture=no tests/production/test_cost.py -k small_run
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.kitchens
	$(BIN)/python -m benchmarks.verify
	$(BIN)/python -m benchmarks.file_validation .venv/peers/frictionless/bin/frictionless
	$(BIN)/python -m benchmarks.brink_reply

.venv/peers/%/installed: benchmarks/requirements-%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --compile --requirement $<
	touch $@

# Pins whatever .venv holds.
constraints:
	$(BIN)/pip list --format freeze --exclude kds-etl --exclude pip --exclude setuptools > constraints.txt
