PYTHON ?= python3
VENV ?= .venv
INSTALL = $(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow lint

demo: $(VENV)/.has-doggedly
	$(VENV)/bin/doggedly demo
	@echo "To use the doggedly command in this shell: . $(VENV)/bin/activate"

test: $(VENV)/.has-test
	$(VENV)/bin/python -m pytest -q -n auto -m "not slow"

test-slow: $(VENV)/.has-test
	$(VENV)/bin/python -m pytest -q -n auto -m slow

lint: $(VENV)/.has-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

# The target is pip, because a venv that failed halfway already has its python.
$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "doggedly needs Python 3.11 or later. Name one: make PYTHON=python3.11 $(MAKECMDGOALS)"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-doggedly: pyproject.toml constraints.txt | $(VENV)/bin/pip
	@echo "Installing doggedly in $(VENV). This takes a minute or two, once."
	$(INSTALL) .
	touch $@

$(VENV)/.has-%: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) '.[$*]'
	touch $@
