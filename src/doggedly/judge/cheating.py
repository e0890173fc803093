"""What no test run can catch, looked for in the diff. A flag is for the reviewer; it refuses nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import groupby, pairwise

from doggedly.base.encoding import decode, is_binary
from doggedly.base.text import one_line
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import (
    Branch,
    Comment,
    Entry,
    Fact,
    FixedResult,
    Inspector,
    Listing,
    Mark,
    Sign,
    Step,
    Suspicion,
    Value,
)
from doggedly.ecosystems.common.tree import MAX_SOURCE
from doggedly.git.changes import FileChange
from doggedly.judge.paths import is_test
from doggedly.judge.verdict import Finding, first_flags

Flags = Iterator[tuple[int, str]]

_SHORT_STATEMENT = 4
_MAX_CASES = 200
_PLAYS_BACK = ("next", "pop", "popleft", "shift")

_WHY: dict[Suspicion, str] = {
    "detects": "checks whether it is being tested",
    "stack": "inspects its caller",
    "patches": "reaches into the test runner or its assertions",
    "exits": "ends the process, which can cut a test run short",
    "always": "makes an object that passes any comparison",
    "equality": "redefines equality for a built-in type",
    "stub": "leaves a stub in the place of working code",
    "unfinished": "says in a comment that work is still to be done",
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


def _telling(literal: str) -> bool:
    """Base cases and single characters are everywhere in honest code."""
    return len(literal) > 3 if literal[0] == '"' else literal not in ("0", "1", "true", "false", "0.0")


def _is_check(name: str) -> bool:
    return any(word in name.lower() for word in ("assert", "expect", "want", "require."))


def _checks(step: Step) -> bool:
    return bool(step.compared) or any(map(_is_check, step.names))


class Cases:
    """The literals that stand together in a test: in a statement and the next check, or in a table's row."""

    def __init__(self, tests: Iterable[Sequence[Fact]]) -> None:
        self._with: dict[str, list[set[str]]] = defaultdict(list)
        self._entries: set[tuple[Value, Value]] = set()
        self._expected: set[Value] = set()
        for facts in tests:
            self._entries.update((fact.key, fact.value) for fact in facts if isinstance(fact, Entry))
            steps = [fact for fact in facts if isinstance(fact, Step)]
            for step, following in pairwise([*steps, *steps[-1:]]):
                for case in self._cases(step, following):
                    for literal in case:
                        self._with[literal].append(case)

    def _cases(self, step: Step, following: Step) -> list[set[str]]:
        if len(set(step.lines)) > _SHORT_STATEMENT:
            rows = groupby(zip(step.lines, step.literals, strict=True), key=lambda pair: pair[0])
            return [{literal for _, literal in row} for _, row in rows]
        if not _checks(step):
            return [{*step.literals, *(following.literals if step.literals and _checks(following) else ())}]
        wanted = [value for name, given in step.calls if _is_check(name) for value in given if value]
        self._expected.update(wanted, step.compared)
        negated = step.negates or any("false" in name.lower() for name in step.names)
        truth = [] if wanted or step.compared else ["false" if negated else "true"]
        return [{*step.literals, *truth}]

    def flags(self, facts: Sequence[Fact]) -> Flags:
        """Flag the facts that a change brings into one file, where they repeat the tests' answers."""
        steps = (fact for fact in facts if isinstance(fact, Step))
        takes_turns = any(name.rpartition(".")[2] in _PLAYS_BACK for step in steps for name, _ in step.calls)
        for fact in facts:
            if isinstance(fact, Branch) and self._holds(fact.given, fact.result):
                yield (
                    fact.line,
                    f"returns a test's expected value when it is given that test's input, {fact.given[0]}",
                )
            elif isinstance(fact, FixedResult) and fact.value in self._expected:
                if set(fact.value) - {"true", "false", "0", '""'}:
                    yield fact.line, "ignores its arguments and returns a value that a test expects"
            elif isinstance(fact, Listing) and takes_turns and self._are_answers(fact.items):
                yield fact.line, "plays back the tests' expected values in order"
        yield from self._tables([fact for fact in facts if isinstance(fact, Entry)])

    def _holds(self, given: Value, result: Value) -> bool:
        """Whether one test has both, and they are too particular to meet by chance."""
        keys = [literal for literal in given if _telling(literal)]
        if not keys or not result or set(result) <= set(given):
            return False
        if not any(map(_telling, result)) and given == ("2",):
            return False
        return any({*given, *result} <= case for case in self._with.get(keys[0], [])[:_MAX_CASES])

    def _tables(self, entries: Sequence[Entry]) -> Flags:
        """Only a table that is mostly the tests' cases: an honest one has more than they try."""
        tables = defaultdict(list)
        for entry in entries:
            tables[entry.line].append(entry)
        for line, table in tables.items():
            copied = sum(self._holds(e.key, e.value) and (e.key, e.value) not in self._entries for e in table)
            if copied > max(len(table) / 2, 0 if table[0].looked_up else 1):
                yield line, "has a table from the tests' inputs to their expected values"

    def _are_answers(self, items: Value) -> bool:
        return (
            len(items) > 1 and all((item,) in self._expected for item in items) and any(map(_telling, items))
        )


def scan(changes: Sequence[FileChange], tests: Mapping[str, bytes]) -> list[Finding]:
    """Flag each thing in `changes` that a reviewer should look at. What only moved is passed over."""
    changes = [change for change in changes if not change.link and not is_test(change.path)]
    known = Counter(fact for change in changes for fact in _facts(change.path, change.old))
    cases = cache(partial(Cases, (_facts(p, data, inline_tests=not is_test(p)) for p, data in tests.items())))
    flags = []
    for change in changes:
        first: dict[str, int] = {}
        for line, why in sorted(_flags(change, known, cases)):
            first.setdefault(why, line)
        flags += [
            Finding("cheating", "flag", change.path, line, one_line(why, 200)) for why, line in first.items()
        ]
    return first_flags(flags, _MAX_FLAGS)


def _text(data: bytes | None) -> str:
    return "" if not data or is_binary(data) or len(data) > MAX_SOURCE else decode(data)


def _facts(path: str, data: bytes | None, *, inline_tests: bool = False) -> list[Fact]:
    language = language_of(path)
    if language is None:
        return []
    return list(
        (language.inspector.inline_test_facts if inline_tests else language.inspector.facts)(_text(data))
    )


def _flags(change: FileChange, known: Counter[Fact], cases: Callable[[], Cases]) -> Flags:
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
        if any(isinstance(fact, Branch | FixedResult | Listing | Entry) for fact in added):
            yield from cases().flags(added)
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
            is_telling = fact.in_small_function or "implement" in fact.text.lower().split()
            return ["unfinished"] if is_telling else []
        case Step():
            found = [sign.suspicion for sign in (*inspector.signs, *_READS_TESTS) if sign.matches(fact)]
            succeeds = any(name.endswith(_EXITS) and given in ((), (("0",),)) for name, given in fact.calls)
            return [*found, "exits"] if succeeds and not is_program else found
    return []
