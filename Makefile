# Each target sets up what it needs in .venv. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile
QUICK := tests/chat tests/tools tests/plans tests/planning tests/conversation tests/released/test_stored.py \
	tests/execution/test_running.py tests/execution/test_approvals.py tests/execution/test_settling.py

.PHONY: demo quick test lint docs bench

demo: .venv/local.stamp
	@$(BIN)/argi chat shopping --model local --store memory:// --script scenarios/shopping/demo.txt

# The core, without the tests that start a server, a process or a model.
quick: .venv/dev.stamp
	$(PYTEST) $(QUICK) -k 'not postgresql and not temporal' $(ARGS)

# With COVERAGE=on, the tests must also reach 95% of the lines and branches.
test: .venv/dev.stamp
	$(PYTEST) $(if $(COVERAGE),--cov --cov-report=term --cov-fail-under=95) $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" .ci/typecheck

docs: .venv/dev.stamp
	$(BIN)/mkdocs build --strict

bench: .venv/openai.stamp
	@$(BIN)/python -m benchmarks.peers $(ARGS)

.venv/bin/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed. Run: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

# The stamp's name is the extra to install.
.PRECIOUS: .venv/%.stamp
.venv/%.stamp: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) '.[$*]'
	@touch $@
