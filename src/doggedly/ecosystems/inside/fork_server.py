"""Answers the requests of a mutant server, each in a fork of the test runner. See common/mutant_server.py.

A fork that is made before the project loads imports the mutant from the disk. That is needed only if it runs
on import. For the others, one fork collects the tests, and its own forks swap the code of live functions.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import gc
import json
import os
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from importlib.util import decode_source
from os import _exit, getpid  # bound now, because tests replace them
from signal import setitimer
from types import CodeType, FunctionType
from typing import IO, Any

from .record import HERE, JOB, ROOT, Log

_DECLINED = 97
_IS_FUNCTION = 1  # CO_OPTIMIZED

trial: dict[str, Any] = {}
"""The request, in the process that runs it."""
_collector: dict[str, Any] = {}
_originals: dict[str, bytes] = {}
_functions: dict[str, list[FunctionType]] = {}
_compiled: dict[str, tuple[set[CodeType], list[int], int]] = {}
_writes = iter(range(int(time.time()) + 2, sys.maxsize))


def before_loading() -> None:
    """Serve. This returns only in forks, which go on with the run."""
    if not JOB.get("serve") or _originals:
        return
    _originals.update({file: _read(os.path.join(ROOT, file)) for file in JOB["serve"]})
    Log.answers = os.open(os.path.join(HERE, "answers"), os.O_WRONLY | os.O_APPEND)
    sys.dont_write_bytecode = False
    is_too_late = any(map(_is_loaded, _originals)) or threading.active_count() > 1
    # Most mutants are caught by the tests of the first request, so a large suite may never be collected.
    few: list[str] | None = [] if 0 < len(JOB["only"]) < JOB["many_files"] else None
    collectors: dict[bool, tuple[IO[str], IO[str]] | None] = {}
    for line in _requests():
        request, ending = json.loads(line), "declined"
        if not is_too_late and request["on_load"]:
            with _edited(request) as restore:
                ending = _fork(request)
                if trial:
                    restore.pop_all()
                    return
        elif not is_too_late:
            few = request["files"] if few is None else few
            is_narrow = bool(request["files"]) and set(request["files"]).issubset(few)
            pipes = collectors[is_narrow] = collectors.get(is_narrow) or _start_collector()
            if pipes is None:
                JOB["only"] = few if is_narrow else JOB["only"]
                return
            with _edited(request), contextlib.suppress(OSError):
                print(line, file=pipes[0], flush=True)
                ending = pipes[1].readline().strip() or ending
        _answer(ending)


def before_testing() -> None:
    """Call this once the tests are collected. It returns with `trial` filled in, if this is a server."""
    if _collector.get("pid") == getpid():
        _serve_collected()
    start_clock()


def start_clock() -> None:
    """Each test has the trial's seconds to itself, so that many quick ones are not taken for a loop."""
    if trial:
        setitimer(signal.ITIMER_PROF, trial["seconds"])


def ordered(tests: list[Any], ids: list[str]) -> list[Any]:
    places = {test: place for place, test in enumerate(JOB["select"])}
    return [tests[at] for at in sorted(range(len(ids)), key=lambda at: places.get(ids[at], len(places)))]


def after_testing() -> None:
    if trial.get("pid") == getpid():
        _exit(_DECLINED if trial["file"] and _uses_a_copy(trial["file"]) else 0)


def _requests() -> Iterator[str]:
    line = ""
    with open(os.path.join(HERE, "requests"), encoding="ascii") as file:
        while True:
            line += file.readline()
            if line.endswith("\n"):
                yield line.rstrip()
                line = ""
            else:
                time.sleep(0.004)


def _answer(ending: str) -> None:
    note, event = os.environ[JOB["altered"]], {}
    with contextlib.suppress(OSError):
        event = {"event": "altered", "text": _read(note).decode(errors="replace")}
        os.unlink(note)
    os.write(Log.answers, f"\n{json.dumps(event)}\n@doggedly {ending}\n".encode())


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _write(file: str, data: bytes) -> None:
    with open(os.path.join(ROOT, file), "wb") as out:
        out.write(data)
    # Bytecode is taken for current if its source has the same size and second.
    os.utime(os.path.join(ROOT, file), (next(_writes),) * 2)


def _edited(request: dict[str, Any]) -> contextlib.ExitStack:
    edits = {file: data + b"\n" for file, data in _originals.items()}
    restore = contextlib.ExitStack()
    for file, data in (
        {request["file"]: request["data"].encode("latin-1")} if request["file"] else edits
    ).items():
        _write(file, data)
        restore.callback(_write, file, _originals[file])
    return restore


def _fork(request: dict[str, Any]) -> str:
    """Return how the fork ended. In the fork itself, fill in `trial`."""
    pid = os.fork()
    if not pid:
        os.setpgid(0, 0)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        trial.update(request, pid=getpid())
        JOB.update(select=request["tests"], only=request["files"])
        Log.is_trial = True
        return ""
    status = os.waitpid(pid, 0)[1]
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)  # what its tests left running
    if os.WIFSIGNALED(status):
        return "timeout" if os.WTERMSIG(status) == signal.SIGPROF else "ran"
    return "declined" if os.WEXITSTATUS(status) == _DECLINED else "ran"


def _start_collector() -> tuple[IO[str], IO[str]] | None:
    """Return our ends of its pipes once it has collected the tests, or None in the collector itself."""
    down, up = os.pipe(), os.pipe()
    if not os.fork():
        _collector.update(pid=getpid(), requests=os.fdopen(down[0]), endings=up[1])
        return None
    os.close(down[0])
    os.close(up[1])
    pipes = os.fdopen(down[1], "w"), os.fdopen(up[0])
    pipes[1].readline()
    return pipes


def _serve_collected() -> None:
    paths = {os.path.join(ROOT, file): file for file in _originals}
    names = {os.path.basename(path) for path in paths}
    for each in gc.get_objects():
        if type(each) is FunctionType and os.path.basename(each.__code__.co_filename) in names:
            _functions.setdefault(paths.get(os.path.realpath(each.__code__.co_filename), ""), []).append(each)
    if hasattr(gc, "freeze"):
        gc.freeze()  # or each fork would copy every page as it looks for garbage
    os.write(_collector["endings"], b"\n")
    for line in _collector["requests"]:
        request = json.loads(line)
        swaps = _swaps(request["file"], request["data"].encode("latin-1")) if request["file"] else []
        # A fork has only one thread.
        ending = "declined" if swaps is None or threading.active_count() > 1 else _fork(request)
        if trial:
            for function, code in swaps or ():
                function.__code__ = code
            Log()("begin")
            return
        os.write(_collector["endings"], f"{ending}\n".encode())
    _exit(0)


def _is_loaded(file: str) -> bool:
    return os.path.join(ROOT, file) in _loaded(file)


def _loaded(file: str) -> list[str]:
    """The files of the loaded modules that have this file's name."""
    name = os.sep + os.path.basename(file)
    found = [object.__getattribute__(each, "__dict__").get("__file__") for each in _modules()]
    return [os.path.realpath(path) for path in found if isinstance(path, str) and path.endswith(name)]


def _modules() -> list[Any]:
    return [each for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]


def _uses_a_copy(file: str) -> bool:
    """A step of the command may have copied the file before it was edited."""
    copies = [path for path in _loaded(file) if path != os.path.join(ROOT, file) and os.path.isfile(path)]
    return any(_read(path) == _originals[file] for path in copies)


def _swaps(file: str, data: bytes) -> list[tuple[FunctionType, CodeType]] | None:
    """Give each live function of a file its code in the mutant, or None if only an import would do."""
    functions = _functions.get(file)
    if not functions:
        return None if _is_loaded(file) else []
    name = functions[0].__code__.co_filename
    try:
        known, starts, flags = _module(file, name)
        old, new = (
            compile(each, name, "exec", flags, True) for each in _differing(_originals[file], data, starts)
        )
    except (SyntaxError, ValueError, Warning):
        return None
    pairs = dict(_pairs(old, new))
    if any(not code.co_flags & _IS_FUNCTION and _steps(code) != _steps(pairs[code]) for code in pairs):
        return None
    # Code that is not known was rewritten as it loaded, as by a type checker.
    if not known.issuperset(each.__code__ for each in functions):
        return None
    places = Counter(map(_place, _nested(old)))
    versions = {_place(code): pairs[code] for code in pairs if places[_place(code)] == 1}
    swaps = [
        (each, versions.get(_place(each.__code__))) for each in functions if _place(each.__code__) in places
    ]
    fit = [(each, code) for each, code in swaps if code and code.co_freevars == each.__code__.co_freevars]
    return fit if len(fit) == len(swaps) else None


def _module(file: str, name: str) -> tuple[set[CodeType], list[int], int]:
    """A file's code, the first line of each of its top statements, and its flags from `__future__`."""
    if file not in _compiled:
        tree = ast.parse(_originals[file])
        code = compile(tree, name, "exec", 0, True)
        starts = [
            min(part.lineno for part in [each, *getattr(each, "decorator_list", [])]) for each in tree.body
        ]
        _compiled[file] = set(_nested(code)), starts, code.co_flags & __future__.annotations.compiler_flag
    return _compiled[file]


def _differing(before: bytes, after: bytes, starts: list[int]) -> list[str]:
    """Keep only the top statements that differ, on their own lines. A whole file is slow to compile."""
    old, new = (decode_source(each).split("\n") for each in (before, after))
    same = _common(old, new)
    last = len(old) - _common(old[same:][::-1], new[same:][::-1])
    start = max([line for line in starts if line <= same + 1], default=1) - 1
    end = min([line for line in starts if line > max(last, same + 1)], default=len(old) + 1) - 1
    return ["\n" * start + "\n".join(rows[start : len(rows) - len(old) + end]) for rows in (old, new)]


def _common(one: list[str], other: list[str]) -> int:
    return next((at for at, row in enumerate(one) if other[at : at + 1] != [row]), len(one))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        yield from _nested(each) if isinstance(each, CodeType) else ()


def _place(code: CodeType) -> tuple[str, int]:
    return code.co_name, code.co_firstlineno


def _pairs(old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    yield old, new
    olds, news = ([each for each in code.co_consts if isinstance(each, CodeType)] for code in (old, new))
    for name in {each.co_name for each in olds}:
        left, right = ([each for each in codes if each.co_name == name] for codes in (olds, news))
        for at, code in enumerate(left if len(left) == len(right) else ()):
            yield from _pairs(code, right[at])


def _steps(code: CodeType) -> object:
    return (
        code.co_code,
        code.co_names,
        [repr(each) for each in code.co_consts if not isinstance(each, CodeType)],
    )
