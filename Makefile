# Every target sets up .venv first.
PYTHON ?= python3
BIN := .venv/bin
CXX_FILES := $(shell find tf_ops -name '*.cc' -o -name '*.h')

.PHONY: demo test lint format

demo: .venv/installed
	$(BIN)/jsenet train --dataset demo
	$(BIN)/jsenet test

test: lint
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

format: .venv/installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
