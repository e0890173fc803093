"""Conditions that a change drops. No line is left to measure or to mutate, so a reader must be told."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

from doggedly.base.text import one_line
from doggedly.ecosystems.common.language import Function, Language
from doggedly.judge.change import SourceFile
from doggedly.judge.verdict import Finding

_JOINS = ("and", "or", "&&", "||")
# A loop that counts guards nothing, and a chain of `if` may become cases.
_COUNTING_LOOP = re.compile(r"\s*for\b[^;]*;[^;&|]*;")
_CASE = re.compile(r"\s*case\s(?!_:).*:")


def lost_conditions(files: Sequence[SourceFile]) -> list[Finding]:
    """A flag for each changed function that has fewer than before, unless its file's new ones took them."""
    found = []
    for file in files:
        before = {function.name: function for function in file.old_functions}
        now = {each.name: _conditions(file.language, file.source, each) for each in file.functions}
        moved = {text for name, texts in now.items() if name not in before for text in texts}
        for function in (each for each in file.functions if each.name in before):
            old = _conditions(file.language, file.old_source, before[function.name])
            gone = [text for text in old - now[function.name] if text not in moved]
            if gone and old.total() > now[function.name].total():
                line = _successor(gone[0], file, function)
                had = f"It had `{one_line(gone[0], 120)}`"
                message = f"`{function.name}` has fewer conditions. {had}"
                found.append(Finding("lost_condition", "flag", file.path, line, message))
    return found


def _successor(gone: str, file: SourceFile, function: Function) -> int:
    """The changed line that reads like the one that went, or else the function's own."""
    rows = file.source.split("\n")
    changed = {rows[line - 1].strip(): line for line in file.lines & function.body}
    return next((changed[text] for text in get_close_matches(gone, changed, n=1)), function.line)


def _conditions(language: Language, source: str, function: Function) -> Counter[str]:
    """Their lines, each counted once for its test and once for each further part of that."""
    lines = source.split("\n")
    places: set[tuple[int, str, int]] = {
        (mutant.line, mutant.kind, mutant.start * (mutant.kind == "operator"))
        for mutant in language.mutants(source, function.body)
        if mutant.kind == "condition" or source[mutant.start : mutant.end].strip() in _JOINS
    }
    places |= {(line, "case", 0) for line in function.body if _CASE.match(lines[line - 1])}
    texts = (lines[line - 1].strip() for line, *_ in sorted(places))
    return Counter(text for text in texts if not _COUNTING_LOOP.match(text))
