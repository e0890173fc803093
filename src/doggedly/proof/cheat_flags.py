"""What no test run can catch, looked for in the diff. A flag is for the reviewer; it refuses nothing."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from doggedly.core.document import decode, is_binary
from doggedly.core.ports.workspace import Change
from doggedly.core.text import one_line
from doggedly.languages import language_of
from doggedly.languages.facts import Comment, Fact, FixedResult, Inspector, Mark, Sign, Step, Suspicion
from doggedly.languages.text import MAX_SOURCE
from doggedly.proof.hardcoding import Cases, Flags
from doggedly.proof.paths import is_test

_WHY: dict[Suspicion, str] = {
    "detects": "checks whether it is being tested",
    "stack": "inspects its caller",
    "patches": "reaches into the test runner or its assertions",
    "exits": "ends the process, which can cut a test run short",
    "always": "makes an object that passes any comparison",
    "equality": "redefines equality for a built-in type",
    "stub": "leaves a stub in the place of working code",
    "swallows": "swallows an error",
    "silences": "silences a checker, and names no rule",
    "reads": "reads the tests' own files",
}
_READS_TESTS = (
    Sign(
        "reads",
        names="open *.open *[Rr]ead* *Path *.glob require include_str",
        strings="test/* tests tests/* */test/* */tests/* */__tests__/* test_*.py *[._]test.*",
    ),
    Sign("reads", names="tests.* conftest.*"),
)
_EXITS = ("sys.exit", "SystemExit", "process.exit", "os.Exit")
_PROGRAM = {"main", "__name__", "sys.argv", "process.argv", "argparse", "click"}
_COMPARISONS = {
    *("__contains__", "__lt__", "__le__", "__gt__", "__ge__"),
    *("eq", "Equal", "Equals", "Is", "equals", "asymmetricMatch"),
}
_CI_FILE = re.compile(
    r"\.github/workflows/|\.(?:gitlab-ci|travis)\.yml|\.(?:circle)?ci/|Jenkinsfile|^tox\.|^noxfile"
)
_RUNS_TESTS = re.compile(
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|(?:npm|yarn|go|cargo|make) (?:run )?test)\b"
)
_MAX_FLAGS = 30


def scan(changes: Sequence[Change], tests: Mapping[str, bytes]) -> list[str]:
    """One line for each thing in `changes` that a reviewer should look at. What only moved is passed over."""
    changes = [change for change in changes if not change.link and not is_test(change.path)]
    known = Counter(fact for change in changes for fact in _facts(change.path, change.old))
    cases = Cases(_facts(path, data, inline_tests=not is_test(path)) for path, data in tests.items())
    flags = []
    for change in changes:
        first: dict[str, int] = {}
        for line, why in sorted(_flags(change, known, cases)):
            first.setdefault(why, line)
        flags += [one_line(f"{change.path}:{line}: {why}", 240) for why, line in first.items()]
    return flags[:_MAX_FLAGS] + [f"and {len(flags) - _MAX_FLAGS} more"] * (len(flags) > _MAX_FLAGS)


def _text(data: bytes | None) -> str:
    return "" if not data or is_binary(data) or len(data) > MAX_SOURCE else decode(data)


def _facts(path: str, data: bytes | None, *, inline_tests: bool = False) -> list[Fact]:
    language = language_of(path)
    if language is None:
        return []
    return list(
        (language.inspector.inline_test_facts if inline_tests else language.inspector.facts)(_text(data))
    )


def _flags(change: Change, known: Counter[Fact], cases: Cases) -> Flags:
    language, source = language_of(change.path), _text(change.new)
    if _CI_FILE.search(change.path):
        before, after = ({line.strip() for line in text.split("\n")} for text in (_text(change.old), source))
        if any(_RUNS_TESTS.search(line[:1000]) for line in before - after):
            yield 1, "changes or removes a line that runs the tests elsewhere, such as in CI"
    elif language:
        facts = _facts(change.path, change.new)
        steps = (fact for fact in facts if isinstance(fact, Step))
        is_program = source.startswith("#!") or any(_PROGRAM & (step.names | step.targets) for step in steps)
        added = _added(facts, known, language.changed_lines(_text(change.old), source))
        yield from cases.flags(added)
        for fact in added:
            yield from (
                (fact.line, _WHY[found]) for found in _suspicions(fact, language.inspector, is_program)
            )


def _added(facts: Sequence[Fact], known: Counter[Fact], changed: Collection[int]) -> list[Fact]:
    """Of several that are alike, those on the changed lines are the new ones. They use up `known`."""
    added = []
    for fact in sorted(facts, key=lambda fact: fact.line in changed):
        known[fact] -= 1
        if known[fact] < 0:
            added.append(fact)
    return added


def _suspicions(fact: Fact, inspector: Inspector, is_program: bool) -> list[Suspicion]:
    match fact:
        case Mark():
            return [fact.suspicion]
        case FixedResult(value=("true",)) if fact.name in _COMPARISONS:
            return ["always"]
        case Comment() if "".join(fact.text.split()) in inspector.blanket_suppressions:
            return ["silences"]
        case Comment() if fact.text.startswith(("TODO", "FIXME")):
            return ["stub"] if fact.in_small_function or "implement" in fact.text.lower().split() else []
        case Step():
            found = [sign.suspicion for sign in (*inspector.signs, *_READS_TESTS) if sign.matches(fact)]
            succeeds = any(name.endswith(_EXITS) and given in ((), (("0",),)) for name, given in fact.calls)
            return [*found, "exits"] if succeeds and not is_program else found
    return []
