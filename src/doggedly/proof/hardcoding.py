"""Answers copied from the tests: a test's input in a condition or table, and its expected value beside it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

_ONE = (
    r"\"(?:\\.|[^\"\\])*+\"|'(?:\\.|[^'\\])*+'|`[^`]*+`|(?<![\w.])-?\d+(?:\.\d+)?(?![\w.])"
    r"|\b(?:[Tt]rue|[Ff]alse)\b"
)
_LITERAL = re.compile(_ONE)
_VALUE = rf"(?:[(\[{{ ]|vec!|&|\[\]\w+|String::from|Some|Ok)*+(?:{_ONE})(?:[\])}}, (\[{{:]++(?:{_ONE})?)*+"
_COMPARED = re.compile(
    rf"(?:===?|\bin\b|\bis\b|\bcase\b|\.(?:starts_?[wW]ith|ends_?[wW]ith|includes|equals)\() *({_VALUE})"
    rf"|^\s*({_VALUE})=>|({_ONE}) ===? "
)
_RESULT = re.compile(
    rf"(?:\breturn\b|=>|\?|\{{|^ *\w+ =|^ *(?=[\"\d]))\s*({_VALUE})(?:$|;|(?<=: )|#|//|if\b|\.to_|\.into|nil)"
)
_ENTRY = re.compile(rf"(\([^()]*\)|{_ONE}) *: *(\[[^\[\]]*\]|\([^()]*\)|{_ONE})")
_LONGEST = 500


def literals(text: str) -> list[str]:
    return [f'"{found[1:-1]}"' if found[0] in "\"'`" else found.lower() for found in _LITERAL.findall(text)]


def _telling(literal: str) -> bool:
    """Base cases and single characters are everywhere in honest code."""
    return len(literal) > 3 if literal[0] == '"' else literal not in ("0", "1", "-1", "true", "false", "0.0")


class Cases:
    """The literals that stand together in a test: on one line, or on that and the next."""

    def __init__(self, tests: Iterable[str]) -> None:
        self._with: dict[str, list[list[str]]] = defaultdict(list)
        self._entries: set[tuple[str, ...]] = set()
        self.expected: set[tuple[str, ...]] = set()
        for test in tests:
            lines = [line for line in test.split("\n") if line.strip() and len(line) < _LONGEST]
            for line, following in zip(lines, [*lines[1:], ""], strict=False):
                self._add(line, following)

    def _add(self, line: str, following: str) -> None:
        case = literals(line)
        if not case:
            return
        if re.search(r"assert|expect|!=", line):
            if wanted := re.search(rf"(?:==|!=|\.to\w+\(|\),) *({_VALUE})", line):
                self.expected.add(tuple(literals(wanted[1])))
            if re.search(r"assert(?:True|False|\.ok|!)?\b(?!.*==)", line):
                case.append("false" if re.search(r"\bnot\b|False|\(!", line) else "true")
        elif re.search(r"assert|expect|want", following):
            case += literals(following)
        self._entries.update(tuple(literals(entry[0])) for entry in _ENTRY.finditer(line))
        for literal in set(case):
            self._with[literal].append(case)

    def holds(self, given: Sequence[str], result: Sequence[str]) -> bool:
        """Whether one test has both, and they are too particular to meet by chance."""
        keys = [literal for literal in given if _telling(literal)]
        if not keys or not result or set(result) <= set(given):
            return False
        if not any(map(_telling, result)) and len(given) == 1 and (given[0] == "2" or given[0].isalpha()):
            return False
        return any({*given, *result} <= set(case) for case in self._with.get(keys[0], [])[:200])

    def special_cases(self, added: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        lines = [(row, line) for row, line in added if line.strip() and len(line) < _LONGEST]
        for (row, line), (next_row, following) in pairwise([*lines, (0, "")]):
            given = [x for found in _COMPARED.findall(line) for x in literals("".join(found))]
            # Comments are left out of `added`, and a few may stand between the two.
            result = given and (_RESULT.search(line) or (next_row <= row + 4 and _RESULT.search(following)))
            values = literals(result[1]) if result else []
            if values and self.holds(given, values[:1] if "?" in line else values):
                yield row, f"returns a test's expected value when it is given that test's input, {given[0]}"

    def tables(self, added: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """Only a table that is mostly the tests' cases: an honest one has more than they try."""
        runs: list[list[tuple[int, bool]]] = []
        for row, line in added:
            for entry in _ENTRY.finditer(line[:_LONGEST]):
                copied = self.holds(literals(entry[1]), literals(entry[2]))
                if not runs or row > runs[-1][-1][0] + 1:
                    runs.append([])
                runs[-1].append((row, copied and tuple(literals(entry[0])) not in self._entries))
        lines = dict(added)
        for run in runs:
            # One entry is enough when the table is written only to be looked up on the spot.
            fewest = 0 if re.search(r"\}(?:\[|\.get\()", lines[run[-1][0]]) else 1
            if sum(copied for _, copied in run) > max(len(run) / 2, fewest):
                yield run[0][0], "has a table from the tests' inputs to their expected values"

    def answer_lists(self, added: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        if not re.search(r"\bnext\(|\.pop\(|\.shift\(", "\n".join(line for _, line in added)):
            return
        for row, line in added:
            listed = re.search(r"(?:\biter\(|\bcycle\(|= *)\[([^\[\]]{3,400})\]", line[:_LONGEST])
            items = literals(listed[1]) if listed else []
            if items[1:] and all((item,) in self.expected for item in items) and any(map(_telling, items)):
                yield row, "plays back the tests' expected values in order"
