"""Reporters that run inside the sandbox, copied there as the package `_doggedly`.

They run on the project's interpreter: only the standard library, and nothing newer than Python 3.8.
"""
