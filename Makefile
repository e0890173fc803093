PYTHON ?= python3
VENV ?= .venv
INSTALL = $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint

demo: $(VENV)/.has-doggedly
	$(VENV)/bin/doggedly demo

test: $(VENV)/.has-test
	$(VENV)/bin/python -m pytest -q -n auto

lint: $(VENV)/.has-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-doggedly: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) .
	touch $@

$(VENV)/.has-%: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(INSTALL) '.[$*]'
	touch $@
