PYTHON ?= python3
BIN := .venv/bin
# The release that the figures were measured with, where this Python has a build of it.
TORCH := torch==2.13.0; python_version < '3.15'

.PHONY: install demo test test-slow

install: .venv/installed

# For a build of torch without CUDA, point PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS at PyTorch's CPU wheels.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "$(TORCH)" -e .
	touch $@

.venv/installed-for-tests: .venv/installed
	$(BIN)/pip install -q -e ".[test]"
	touch $@

demo: install
	$(BIN)/heedful demo

test: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

test-slow: .venv/installed-for-tests
	$(BIN)/pytest -q -m slow
