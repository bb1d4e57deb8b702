# Each target sets up what it needs. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
BIN := .venv/bin
BENCH := .venv-bench/bin

.PHONY: install demo test lint chaos bench soak

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

# Quix Streams needs an older pydantic, so the peers get an environment of their own.
.venv-bench/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-bench
	grep -v '^pydantic' constraints.txt > .venv-bench/constraints.txt
	$(BENCH)/pip install --quiet --disable-pip-version-check -c .venv-bench/constraints.txt -e '.[bench,enrich]'
	@touch $@

demo: install
	$(BIN)/signal-stream demo $(FILE)

# Three at a time, since the tests spend much of theirs waiting for servers.
test: install
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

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
