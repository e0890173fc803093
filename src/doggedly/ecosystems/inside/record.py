"""Writing events, one JSON object a line, and describing a failure."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
import traceback
from json import dumps, loads
from linecache import getline, getlines
from os import write  # bound now, because tests replace it
from typing import Any

_MAX_DIFFED = 2000
HERE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
CHILDREN = os.path.join(HERE, "children")
with open(os.path.join(HERE, "job.json"), encoding="utf-8") as _file:
    JOB = loads(_file.read())
with open(os.path.join(HERE, "root"), "rb") as _raw:
    ROOT = os.fsdecode(_raw.read()).rstrip("\n")


class Log:
    """Unbuffered, so that it shows how far a process got before it died."""

    answers = -1
    is_trial = False
    """In a mutant server, a trial's events go to the file `answers`."""

    def __init__(self) -> None:
        name = f"{time.time_ns():020}-{os.getpid()}.jsonl"
        self._file = os.open(os.path.join(HERE, "events", name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def __call__(self, event: str, **fields: Any) -> None:
        write(
            self.answers if self.is_trial else self._file, dumps({"event": event, **fields}).encode() + b"\n"
        )


def relative(path: object) -> str:
    """The path within the tree, or "" for anything else, installed packages included."""
    full = os.path.abspath(str(path))
    inside = full.startswith(ROOT + os.sep) and "site-packages" not in full and not str(path).startswith("<")
    return full[len(ROOT) + 1 :] if inside else ""


def hide_from_children() -> None:
    """A test that starts pytest or unittest itself must not add to the report, only to the coverage."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    kept = [entry for entry in entries if entry not in (HERE, CHILDREN)]
    os.environ["PYTHONPATH"] = os.pathsep.join([CHILDREN, *kept] if JOB["cover"] else kept)
    shims = os.path.join(HERE, "bin") + os.pathsep
    os.environ["PATH"] = os.environ.get("PATH", "").replace(shims, "")


def skip_long_diffs() -> None:
    """An assertion can take minutes to show how long values differ. Other callers get the real diff."""
    import difflib

    def ndiff(a: Any, b: Any, *rest: Any, **options: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        explains = caller.startswith(("unittest.", "_pytest.", "django.test."))
        if explains and sum(map(len, [*a, *b])) > _MAX_DIFFED:
            return iter(["(too long to compare)\n"])
        return original(a, b, *rest, **options)

    original: Any = difflib.ndiff
    difflib.ndiff = ndiff


def describe(error: BaseException, file: str) -> dict[str, Any]:
    frames = [(relative(f.f_code.co_filename), f, n) for f, n in traceback.walk_tb(error.__traceback__)]
    trace = [
        f"{path}:{line} in {frame.f_code.co_name}: {getline(frame.f_code.co_filename, line).strip()}"
        for path, frame, line in frames
        if path
    ]
    text = "(no text)"
    with contextlib.suppress(Exception):
        text = str(error)[:4000]
    if isinstance(error, SyntaxError):
        broken = relative(error.filename) == file
        trace.append(f"{relative(error.filename)}:{error.lineno}: {(error.text or '').strip()}")
    else:
        own = bool(frames) and frames[-1][0] == file
        broken = isinstance(error, NameError) and own and not _imports_everything(file)
    lines = f"{type(error).__name__}: {text}".rstrip(": ").splitlines()
    shown = trace if len(trace) <= 6 else [trace[0], *trace[-5:]]  # the first frame is the test's own line
    return {"message": "\n".join(lines[:15] + shown), "broken": broken, "crashed": _is_crash(error)}


def _is_crash(error: BaseException) -> bool:
    """Whether no assertion raised it. `Failed` is pytest's, for `fail` and for `raises` that saw no error."""
    names = {kind.__name__ for kind in type(error).__mro__}
    if "BaseExceptionGroup" in names:
        return all(map(_is_crash, getattr(error, "exceptions", [])))
    return not (isinstance(error, AssertionError) or {"Failed", "OutcomeException"} <= names)


def selected(tests: list[str]) -> set[str]:
    """Which of these ids to run. One that the report has altered is known by what precedes its parameters."""
    wanted = {re.sub(r" #\d+$", "", test) for test in JOB["select"]}
    loose = {test.partition("[")[0] for test in wanted.difference(tests)}
    return {t for t in tests if t in wanted or t.partition("[")[0] in loose or t.partition("::")[0] in loose}


def _imports_everything(file: str) -> bool:
    """After `from code import *`, an undefined name may be one that the code has yet to define."""
    source = "".join(getlines(os.path.join(ROOT, file)))
    return re.search(r"^from \S+ import \*", source, re.MULTILINE) is not None
