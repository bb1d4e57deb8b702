# Each target sets up what it needs. Only make, and either uv or some Python 3, are assumed.
# uv finds the Python named in .python-version or fetches it, and installs wheels only.
UV := $(or $(shell command -v uv),.venv-uv/bin/uv)
PYTHON ?= $(shell cat .python-version)
BIN := .venv/bin
BENCH := .venv-bench/bin
INSTALL := $(UV) pip install --quiet --only-binary :all:

# uv leaves bytecode to the first import. With this set, every start would take three times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-long lint chaos bench soak constraints

install: .venv/installed

# From another folder, where a version manager does not go by .python-version.
.venv-uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.venv-uv"
	.venv-uv/bin/pip install --quiet --disable-pip-version-check --only-binary :all: -c constraints.txt uv

.venv/installed: pyproject.toml constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv
	$(INSTALL) --python .venv -c constraints.txt -e '.[dev]'
	@touch $@

# Quix Streams needs an older pydantic, so the peers get an environment of their own.
.venv-bench/installed: pyproject.toml constraints.txt .python-version | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-bench
	grep -Ev '^(pydantic|confluent-kafka)' constraints.txt > .venv-bench/constraints.txt
	$(INSTALL) --python .venv-bench -c .venv-bench/constraints.txt --override benchmarks/overrides.txt -e '.[bench,enrich]'
	@touch $@

# Pins the newest release of every library.
constraints: | $(UV)
	echo uv | $(UV) pip compile --quiet --upgrade --python-version $(PYTHON) --only-binary :all: \
		--no-header --no-annotate --extra dev pyproject.toml - -o constraints.txt

demo: install
	$(BIN)/signal-stream demo $(FILE)

# Three at a time, since the tests spend much of theirs waiting for servers. Reordering would
# leave the files with a few slow tests to the end. `run` lowers the priority of refresh, which
# the other tests would starve unless they start near the lowest.
test: install
	nice -n 17 $(BIN)/pytest -m 'not long' -n 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

test-long: install
	$(BIN)/pytest -m long -n 2 --dist loadgroup $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: install
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv-bench/installed
	$(BENCH)/python -m benchmarks $(ARGS)

soak: .venv-bench/installed
	$(BENCH)/python -m benchmarks.soak $(ARGS)
