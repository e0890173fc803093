"""Code as a list of statements without layout, which is how two versions are compared in every language."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from doggedly.ecosystems.common.language import Function

# difflib is quadratic. Past the first size it passes over common items, and past the second it is not used.
_EXACT_PAIRS = 1_000_000
_MAX_PAIRS = 400_000_000


class Token(NamedTuple):
    text: str
    line: int


@dataclass(eq=False)
class Statement:
    parent: "Statement | None"
    tokens: list[Token] = field(default_factory=list)
    """Its own, without those of the statements inside it."""

    @property
    def text(self) -> str:
        return "\0".join(token.text for token in self.tokens)


def fingerprint(statements: Sequence[Statement]) -> str:
    numbers: dict[Statement | None, int] = {statement: n for n, statement in enumerate(statements)}
    outline = ascii([(numbers.get(statement.parent), statement.text) for statement in statements])
    return hashlib.sha256(outline.encode()).hexdigest()[:24]


def changed_lines(old: Sequence[Statement], new: Sequence[Statement]) -> set[int]:
    old, new = ([statement for statement in side if statement.tokens] for side in (old, new))
    lines: set[int] = set()
    was: dict[Statement | None, Statement | None] = {None: None}
    for same, before, after in _blocks([s.text for s in old], [s.text for s in new]):
        if same:
            was.update(zip(new[after], old[before], strict=True))
        else:
            lines |= _rewritten_lines(old[before], new[after])
    for statement in new:
        # The same words, but moved into or out of a block that was there before.
        twin = was.get(statement)
        if twin and statement.parent in was and was[statement.parent] is not twin.parent:
            lines.add(statement.tokens[0].line)
    return lines


def _rewritten_lines(old: Sequence[Statement], new: Sequence[Statement]) -> set[int]:
    """Of a long statement, such as a table, only the lines that differ."""
    before, after = ([row for statement in side for row in _rows(statement)] for side in (old, new))
    lines: set[int] = set()
    for same, removed, added in _blocks([row.text for row in before], [row.text for row in after]):
        if not same:
            rewrapped = "".join(row.text for row in before[removed]) if len(after[added]) < 1000 else ""
            lines.update(row.line for row in after[added] if f"\0{row.text}" not in f"\0{rewrapped}")
    untouched = [statement for statement in new if lines.isdisjoint(t.line for t in statement.tokens)]
    return lines | {statement.tokens[0].line for statement in untouched}


def _rows(statement: Statement) -> Iterator[Token]:
    for line, tokens in groupby(statement.tokens, key=lambda token: token.line):
        yield Token("".join(f"{token.text}\0" for token in tokens), line)


def _blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[bool, slice, slice]]:
    """Stretches of the two, and whether they are the same."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    before, after = slice(head, len(old) - tail), slice(head, len(new) - tail)
    yield True, slice(head), slice(head)
    pairs = len(old[before]) * len(new[after])
    if pairs > _MAX_PAIRS:
        yield False, before, after
    else:
        matcher = SequenceMatcher(None, old[before], new[after], autojunk=pairs > _EXACT_PAIRS)
        for tag, a, b, c, d in matcher.get_opcodes():
            yield tag == "equal", slice(head + a, head + b), slice(head + c, head + d)
    yield True, slice(before.stop, None), slice(after.stop, None)


def uniquely_named(functions: Iterable[Function]) -> list[Function]:
    """A name that comes again, as a property's setter does, is numbered: `Cart.total#2`."""
    seen: Counter[str] = Counter()
    found = []
    for function in sorted(functions, key=lambda function: function.start):
        seen[function.name] += 1
        count = seen[function.name]
        found.append(replace(function, name=f"{function.name}#{count}") if count > 1 else function)
    return found
