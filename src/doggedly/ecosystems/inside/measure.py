"""Loads the asked files with their probes, in every Python process, and writes down which of them fire.

Each line of the log is a JSON value: a test's id for the probes that follow, or a list that starts with its
kind. It is written at once, so that a process which is killed or forks loses nothing.
"""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import SourceFileLoader
from io import FileIO  # bound now, because tests replace `open` and the functions of `os`
from json import dumps
from os import getpid
from types import CodeType
from typing import Any

from . import probes
from .record import HERE, JOB, ROOT, relative

_FILES: list[str] = list(JOB["cover"])
_TEST = "DOGGEDLY_TEST"
_LOGS = os.path.join(HERE, "coverage", "")
_NAMES = {os.path.basename(file) for file in _FILES}
_probed: list[CodeType] = []
_of_fixtures: dict[str, set[str]] = {}


class _Fired(dict):  # type: ignore[type-arg]
    """A probe costs one look-up, apart from its first time in each test."""

    test = os.environ.get(_TEST, "")
    announced: object = None

    def __missing__(self, probe: str) -> None:
        self[probe] = None
        current = (getpid(), self.test)
        _write(*([] if self.announced == current else [self.test]), ["ran", probe])
        self.announced = current


_fired = _Fired()


def _write(*entries: object) -> None:
    with contextlib.suppress(Exception), FileIO(f"{_LOGS}{getpid()}", "a") as log:
        log.write("".join(dumps(entry) + "\n" for entry in entries).encode())


def start() -> None:
    setattr(builtins, probes.NAME, _fired)
    loader: Any = SourceFileLoader
    original = loader.get_code
    loader.get_code = lambda self, name: _with_probes(self.path, name) or original(self, name)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_watch)


def write_plan() -> None:
    """By the project's own Python, which knows its syntax, and also for files that no test will load."""
    for number, file in enumerate(_FILES):
        try:
            source = _read(os.path.join(ROOT, file))
            _write(["plan", number, probes.plan(source, JOB["cover"][file])])
        except Exception:
            _write(["unparsed", number])


def enter(test: str) -> None:
    """What runs from now on, in this process and in those that it starts, is this test's."""
    if _FILES:
        _fired.clear()
        _fired.test = test
        os.environ[_TEST] = test[:1000].encode("utf-8", "replace").decode().replace("\0", "")


@contextlib.contextmanager
def shared(fixture: str) -> Iterator[None]:
    """What runs as this fixture is set up serves every test that uses it."""
    _fired.clear()
    yield
    _of_fixtures.setdefault(fixture, set()).update(_fired)


def use(fixtures: Iterable[str]) -> None:
    for fixture in fixtures:
        for probe in _of_fixtures.get(fixture, ()):
            _fired[probe]


def _read(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()


def _with_probes(path: str, module: str) -> CodeType | None:
    if os.path.basename(path) not in _NAMES:
        return None
    try:
        source = _read(path)
        number = _identify(path, module, source)
        # numba compiles a function's bytecode, and would refuse a probe.
        if number is None or b"numba" in source:
            return None
        _probed.append(probes.compiled(source, path, number, JOB["cover"][_FILES[number]]))
    except Exception:
        return None  # Python's own loader raises the error, if it is the file's
    return _probed[-1]


def _identify(path: str, module: str, source: bytes) -> int | None:
    """An installed copy counts as the tree's file if it has the same text."""
    file = relative(os.path.realpath(path))
    if file in _FILES:
        return _FILES.index(file)
    stem = "/" + (module or "").replace(".", "/")
    for number, asked in enumerate(_FILES):
        if f"/{asked}".endswith((f"{stem}.py", f"{stem}/__init__.py")):
            if source == _read(os.path.join(ROOT, asked)):
                return number
            if not file and "-packages" in path:
                _write(["copy", number])
    return None


def _watch(event: str, details: tuple[Any, ...]) -> None:
    """Notes what may run unseen, so that its lines are not called missed."""
    if event == "exec" or event == "subprocess.Popen":
        with contextlib.suppress(Exception):
            (_executed if event == "exec" else _started)(*details)


def _executed(code: Any) -> None:
    """A script, or a module that another import hook has compiled."""
    if os.path.basename(code.co_filename) in _NAMES and not any(code is ours for ours in _probed):
        file = relative(code.co_filename)
        if file in _FILES:
            _write(["unprobed", _FILES.index(file)])


def _started(program: Any, arguments: Any, folder: Any, variables: Any) -> None:
    words = [os.fsdecode(word) for word in (arguments if isinstance(arguments, list) else [arguments])]
    inherits = HERE in (os.environ if variables is None else variables).get("PYTHONPATH", "")
    python = any("python" in os.path.basename(word) for word in words[:3])
    script = os.path.dirname(words[0]) == os.path.dirname(sys.executable) or words[0].endswith(".py")
    isolated = python and any(word in ("-I", "-E", "-S") for word in words[1:4])
    if isolated or ((python or script) and not inherits):
        _write(["unseen"])
