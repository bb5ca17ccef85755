PYTHON ?= python3
LISTEN ?= 127.0.0.1:8355
BIN := .venv/bin
# Containers often set this, and then each start of filebell would compile its source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test demo console servers bench fuzz soak clean

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 5 --dist loadgroup

demo: .venv/installed
	@$(BIN)/python examples/demo.py

console: .venv/installed
	@$(BIN)/python examples/console.py --listen $(LISTEN)

servers:
	tools/install-servers

bench: .venv/dev
	tools/install-peers
	$(BIN)/python -m bench $(ROWS)

fuzz: .venv/atheris
	PYTHONPATH=$< nice $(BIN)/python -m fuzz $(TARGETS)

.venv/atheris: | .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --target $@ atheris

soak: .venv/dev
	$(BIN)/python -m tests.soak $(SOAK)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

clean:
	rm -rf .venv dist .fuzz .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
