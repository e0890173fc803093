"""Reading source code: one module for each language."""
