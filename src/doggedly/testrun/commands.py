"""Which test runner a command calls."""

import re

from doggedly.ecosystems.common.exit_code import ExitCode
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.runner import Runner
from doggedly.ecosystems.common.tap import Prove
from doggedly.ecosystems.go.runner import GoTest
from doggedly.ecosystems.javascript import runners
from doggedly.ecosystems.others.ctest import CTest
from doggedly.ecosystems.others.jvm import Gradle, Maven
from doggedly.ecosystems.others.phpunit import PhpUnit
from doggedly.ecosystems.others.ruby import Minitest, RSpec
from doggedly.ecosystems.python.runners import Pytest, Unittest
from doggedly.ecosystems.rust.runner import CargoTest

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

_NOT_A_CALL = re.compile(r"(?:^|\s)#.*|(?<![\w-])(?:echo|printf|pip3? install|import)\b[^;&|\n]*")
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


def calls_a_runner(script: str) -> bool:
    return bool(_called(_NOT_A_CALL.sub("", script)))


def _called(calls: str) -> list[Runner]:
    return [runner for runner in _NATIVE if runner.pattern.search(calls)]
