PYTHON ?= python3
BIN := .venv/bin
TORCH := torch==2.13.0

.PHONY: install demo test test-slow

install: .venv/installed

# For a build of torch without CUDA, point PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS at PyTorch's CPU wheels.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "$(TORCH)" -e ".[test]"
	touch $@

demo: install
	$(BIN)/heedful demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

test-slow: install
	$(BIN)/pytest -q -m slow
