"""Run as `sitecustomize`: finds the real test runner, whatever the tree holds, and attaches our reporter."""

from __future__ import annotations

import gc
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from typing import Any

from .record import CHILDREN, HERE, JOB, ROOT, relative

PLUGIN = "_doggedly.pytest_plugin"
_GUARDED = {"pytest", "_pytest", "pluggy", "iniconfig", "unittest"}


def _outside_the_tree(name: str) -> ModuleSpec | None:
    entries = [os.path.abspath(entry) for entry in sys.path]
    return PathFinder.find_spec(
        name, [e for e in entries if e not in (ROOT, HERE, CHILDREN) and not relative(e)]
    )


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _GUARDED:
            return None
        if name == "_pytest" and JOB["runner"] == "pytest":
            plugins = [p for p in os.environ.get("PYTEST_PLUGINS", "").split(",") if p and p != PLUGIN]
            os.environ["PYTEST_PLUGINS"] = ",".join([*plugins, PLUGIN])
        spec = _outside_the_tree(name)
        if spec and name == "unittest" and JOB["runner"] == "unittest":
            _attach_after_import(spec.loader)
        if spec and spec.loader and name == "pytest":
            _import_uncollected(spec.loader)
        return spec


def _attach_after_import(loader: Any) -> None:
    execute = loader.exec_module

    def exec_module(module: Any) -> None:
        execute(module)
        from .unittest_hooks import attach

        attach()

    loader.exec_module = exec_module


def _import_uncollected(loader: Any) -> None:
    """pytest's modules live to the end. Scanning them for garbage takes a quarter of a short run."""
    execute = loader.exec_module

    def exec_module(module: Any) -> None:
        collecting = gc.isenabled()
        gc.disable()
        try:
            execute(module)
            gc.freeze()
        finally:
            if collecting:
                gc.enable()

    # PyPy has no such function.
    loader.exec_module = exec_module if hasattr(gc, "freeze") else execute


def start(reporting: bool) -> None:
    if reporting:
        sys.meta_path.insert(0, _Finder())
    if JOB["cover"]:
        from . import measure

        measure.start()
    hidden = _outside_the_tree("sitecustomize")
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))
