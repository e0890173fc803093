"""Which runner a command ends up in, found by reading the scripts and recipes that it calls."""

import json
import posixpath
import re
from collections.abc import Collection
from typing import Any

from doggedly.ecosystems.common.exit_code import ExitCode
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.runner import Runner, folder_of
from doggedly.ecosystems.common.tap import Prove
from doggedly.ecosystems.go.runner import GoTest
from doggedly.ecosystems.javascript import runners
from doggedly.ecosystems.others.ctest import CTest
from doggedly.ecosystems.others.jvm import Gradle, Maven
from doggedly.ecosystems.others.phpunit import PhpUnit
from doggedly.ecosystems.others.ruby import Minitest, RSpec
from doggedly.ecosystems.python.runners import Pytest, Unittest
from doggedly.ecosystems.rust.runner import CargoTest
from doggedly.git.repository import Repository

_NATIVE: list[Runner] = [
    Pytest(),
    Unittest(),
    *runners.RUNNERS,
    GoTest(),
    CargoTest(),
    Prove(),
    CTest(),
    Maven(),
    Gradle(),
    RSpec(),
    Minitest(),
    PhpUnit(),
]
RUNNERS: dict[str, Runner] = {runner.name: runner for runner in [*_NATIVE, runners.ANY, JUnit(), ExitCode()]}
GUESSES = (RUNNERS[runners.ANY.name], RUNNERS[Minitest.name], RUNNERS[ExitCode.name])
"""Runners that may well leave no report."""

_MAX_DEPTH = 4
_MAX_CALLS = 50
_MAX_SCRIPT = 100_000
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_NOT_A_CALL = re.compile(r"(?:^|\s)#.*|(?<![\w-])(?:echo|printf|pip3? install|import)\b[^;&|\n]*")
_CALLED = re.compile(
    r"(?:^|[;&|]|(?<=sh) |(?<=python) |(?<=python3) )(?= *(?:\w+=\S* +){0,9}([\w./-]+))", re.MULTILINE
)
_LAUNCHER = re.compile(
    r"(?<![\w/-])(?:uv|poetry|pdm|pipenv|hatch|rye) run"
    r"(?: +(?:--(?:extra|group|with|python|package) +\S+|--?[\w=.-]*))* +(?=py)"
)


def without_launcher(command: str) -> str:
    """`uv run` and its kind would try to update the environment, which is read-only and already on PATH."""
    return _LAUNCHER.sub("", command)


def recognise(script: str) -> Runner:
    """A command with runners of several kinds is known only by its exit code: no report is all of it."""
    if JUnit.pattern.search(script):
        return RUNNERS[JUnit.name]
    calls = _NOT_A_CALL.sub("", script)
    found = _called(calls)
    if not found and runners.ANY.pattern.search(calls):
        return runners.ANY
    return found[0] if len({type(runner) for runner in found}) == 1 else RUNNERS[ExitCode.name]


def _called(calls: str) -> list[Runner]:
    return [runner for runner in _NATIVE if runner.pattern.search(calls)]


async def expand(command: str, repository: Repository, commit: str, files: Collection[str]) -> str:
    """The command, then the package scripts, make recipes and script files that it reaches."""

    async def read(path: str) -> str:
        content = (await repository.read(commit, [path])).get(path, b"") if path in files else b""
        return content[:_MAX_SCRIPT].decode(errors="replace")

    texts, latest, folder = [command], [command], folder_of(command)
    for _ in range(_MAX_DEPTH):
        text = _NOT_A_CALL.sub("", "\n".join(latest))
        if moved := re.search(r"(?:\bcd|\bmake -C|--prefix) +([\w./-]+)", text):
            folder = moved[1]
        reached = []
        if names := re.findall(r"\b(?:npm|pnpm|yarn)(?: +--prefix \S+| +-\S+| +run\S*)* +([\w:.-]+)", text):
            scripts = package_scripts(await read(_join(folder, "package.json")))
            reached += [scripts.get("test" if name == "t" else name, "") for name in names]
        for arguments in re.findall(r"(?:\bmake\b|\$\(MAKE\))([^;&|\n]*)", text)[:_MAX_CALLS]:
            makefile = "".join([await read(_join(folder, name)) for name in _MAKEFILES])
            reached.append(_recipes(makefile, arguments.split()))
        if not _called(text):
            called = _CALLED.findall(text)
            reached += [await read(_join(folder, word)) for word in list(dict.fromkeys(called))[:_MAX_CALLS]]
        latest = [new for new in dict.fromkeys(reached) if new and new not in texts]
        texts += latest
    return "\n".join(texts)


def package_scripts(text: str) -> dict[str, str]:
    try:
        scripts: Any = json.loads(text)["scripts"]
        return {name: body for name, body in scripts.items() if isinstance(body, str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _recipes(makefile: str, words: list[str]) -> str:
    """The recipes of these targets and of their prerequisites, with simple variables filled in."""
    makefile = makefile.replace("\r\n", "\n").replace("\\\n", " ")
    values = dict(re.findall(r"^(?:export )?(\w+) *[:?]?= *(.*)", makefile, re.MULTILINE))
    rules = re.findall(r"^(\w[\w ./-]*):(?!=)(.*)((?:\n+\t.*)*)", makefile, re.MULTILINE)
    wanted = {word for word in words if "=" not in word and word[0] != "-"}
    wanted = wanted or {target for rule in rules[:1] for target in rule[0].split()}
    for _ in range(_MAX_DEPTH):
        wanted |= {word for names, needs, _ in rules if wanted & set(names.split()) for word in needs.split()}
    text = "\n".join(needs + body for names, needs, body in rules if wanted & set(names.split()))
    for _ in range(2):
        text = re.sub(r"\$[({](\w+)[)}]", lambda m: values.get(m[1], m[0])[:200], text)[:_MAX_SCRIPT]
    exported = "\nPYTHONPATH=" if "PYTHONPATH" in values else ""
    return re.sub(r"(?m)^\t[@+-]*", "", text) + exported
