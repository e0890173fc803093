"""The order in which wrong versions of a change are tried. The same change always gives the same order."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from doggedly.core.text import digest
from doggedly.languages.base import Mutant
from doggedly.proof.changed_code import SourceFile

_MAX_A_FUNCTION = 40
# A wrong result says the most about a test, and a changed constant the least.
_KINDS = ("value", "condition", "statement", "operator", "constant")


@dataclass(frozen=True)
class Candidate:
    file: SourceFile
    function: str
    mutant: Mutant
    lines: frozenset[int]
    """A test must run one of these to notice."""

    @property
    def is_in_new_function(self) -> bool:
        return bool(self.function) and all(each.name != self.function for each in self.file.old_functions)


def mutants(files: Sequence[SourceFile], missed: Callable[[str, int], bool]) -> list[Candidate]:
    """One from each function in turn, so that a few reach as much of the change as they can."""
    by_function: dict[tuple[str, str], list[Candidate]] = defaultdict(list)
    for file in files:
        lines = [line for line in file.lines if not missed(file.path, line)]
        for mutant in file.language.mutants(file.source, lines):
            name = file.function_at(mutant.line)
            by_function[file.path, name].append(Candidate(file, name, mutant, frozenset([mutant.line])))
    groups = [
        _varied(by_function[key]) for key in sorted(by_function, key=lambda key: (not key[1], digest(key)))
    ]
    return [each for row in zip_longest(*groups) for each in row if each]


def wrong_results(files: Sequence[SourceFile], missed: Callable[[str, int], bool]) -> list[Candidate]:
    """From the other lines of the changed functions, for a change whose own lines give no mutant."""
    widened = [
        replace(file, lines=frozenset().union(*(each.body for each in file.functions)) - file.lines)
        for file in files
    ]
    return [each for each in mutants(widened, missed) if each.mutant.kind == "value"]


def _varied(candidates: list[Candidate]) -> list[Candidate]:
    """Each kind and each line gets a turn before any gets a second."""
    left = sorted(candidates, key=lambda each: digest([each.mutant.text, each.mutant.description]))[:200]
    chosen: list[Candidate] = []

    def repetition(candidate: Candidate) -> tuple[int, int, bool]:
        mutant = candidate.mutant
        alike = sum(
            2 * (each.mutant.line == mutant.line) + (each.mutant.kind == mutant.kind) for each in chosen
        )
        was_there = candidate.file.source[mutant.start : mutant.end] in candidate.file.old_source
        return alike, _KINDS.index(mutant.kind), was_there

    while left and len(chosen) < _MAX_A_FUNCTION:
        chosen.append(min(left, key=repetition))
        left.remove(chosen[-1])
    return chosen


def reverts(files: Sequence[SourceFile], missed: Callable[[str, int], bool]) -> list[Candidate]:
    """Each changed function as it was before. Only this tests a change that merely removes code."""
    found = []
    for file in files:
        before = {function.name: function for function in file.old_functions}
        for function in file.functions:
            run = frozenset(line for line in function.body if not missed(file.path, line))
            if run and (old := before.get(function.name)):
                mutant = Mutant(
                    line=min(file.lines & function.body, default=function.line),
                    start=function.start,
                    end=function.end,
                    text=file.old_source[old.start : old.end],
                    kind="undo",
                    description=f"`{function.name}` as it was before the change",
                )
                found.append(Candidate(file, function.name, mutant, run))
    return found
