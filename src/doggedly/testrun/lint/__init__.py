"""A project's linters, type checkers and formatters. `finder.py` finds them; `runner.py` runs them."""
