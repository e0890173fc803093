"""Answers copied from the tests: a test's input in a condition or table, and its expected value beside it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from doggedly.languages.facts import Branch, Entry, Fact, FixedResult, Listing, Step, Value

Flags = Iterator[tuple[int, str]]

_SHORT_STATEMENT = 4
_MAX_CASES = 200
_PLAYS_BACK = ("next", "pop", "popleft", "shift")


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
        """For the facts that a change brings into one file."""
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
