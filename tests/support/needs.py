"""Skipping, visibly, what this machine cannot run. In CI a skip is a failure."""

import shutil

import pytest


def need(program):
    """The program's path."""
    return shutil.which(program) or pytest.skip(f"needs {program}")
