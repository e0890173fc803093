"""Choosing mutants of a change, and finding out whether the tests catch them."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Literal

from doggedly.base.text import digest
from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.report import Report
from doggedly.judge.change import SourceFile, encoded_like
from doggedly.judge.coverage import Measured
from doggedly.judge.verdict import MutationResult, Survivor
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_MAX_A_FUNCTION = 40
# A wrong result says the most about a test, and a changed constant the least.
_KINDS = ("value", "condition", "statement", "operator", "constant")

Outcome = Literal["caught by new", "caught", "survived", "discarded"]

_LEAST_SECONDS = 60
_SUITES = 5
_MAX_SELECTED = 500


# The order in which wrong versions of a change are tried. The same change always gives the same order.


@dataclass(frozen=True)
class Candidate:
    """A mutant, with its place in the change."""

    file: SourceFile
    function: str
    mutant: Mutant
    lines: frozenset[int]
    """A test must run one of these to notice."""

    @property
    def is_in_new_function(self) -> bool:
        return bool(self.function) and all(each.name != self.function for each in self.file.old_functions)


def choose_mutants(files: Sequence[SourceFile], missed: Callable[[str, int], bool]) -> list[Candidate]:
    """Take a mutant from each function in turn, so that a few reach much of the change.

    The same change always gives the same order.
    """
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
    """Mutate the other lines of the changed functions, for a change whose own lines give no mutant."""
    widened = [
        replace(file, lines=frozenset().union(*(each.body for each in file.functions)) - file.lines)
        for file in files
    ]
    return [each for each in choose_mutants(widened, missed) if each.mutant.kind == "value"]


def _varied(candidates: list[Candidate]) -> list[Candidate]:
    """Order mutants so that each kind and each line gets a turn before any gets a second."""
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


def reverted_functions(files: Sequence[SourceFile], missed: Callable[[str, int], bool]) -> list[Candidate]:
    """Make a mutant of each changed function as it was. Only this tests a change that removes code."""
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


# Whether the tests would catch a wrong version of the change.


@dataclass
class Trials:
    """The mutants that were tried, each with its outcome."""

    outcomes: list[tuple[Candidate, Outcome]] = field(default_factory=list)
    out_of_time: bool = False

    def count(self, *outcomes: Outcome) -> int:
        return sum(outcome in outcomes for _, outcome in self.outcomes)

    def result(self) -> MutationResult:
        survived = [
            Survivor(
                file=each.file.path,
                line=each.mutant.line,
                function=each.function,
                kind=each.mutant.kind,
                description=each.mutant.description,
            )
            for each, outcome in self.outcomes
            if outcome == "survived"
        ]
        caught = self.count("caught by new", "caught")
        return MutationResult(
            tried=caught + len(survived),
            caught=caught,
            survived=sorted(survived, key=lambda each: (each["file"], each["line"])),
            discarded=self.count("discarded"),
        )


@dataclass(frozen=True, kw_only=True)
class Mutation:
    runner: SuiteRunner
    head: str
    after: Report
    measured: Measured
    new_tests: Sequence[str]
    """The tests that are to hold the change in place. They run first."""
    others_count: bool
    """Whether the rest of the suite may catch what they miss."""

    async def run(self, files: Sequence[SourceFile]) -> Trials | None:
        """Try mutants of these files, unless they are switched off."""
        settings, trials = self.runner.session.settings, Trials()
        if not settings.mutants:
            return None
        seconds = settings.mutation_time
        if seconds is None:
            seconds = max(_LEAST_SECONDS, _SUITES * self.runner.seconds)
        deadline = time.monotonic() + seconds
        candidates = self._in_order(files)[: 2 * settings.mutants]
        for number, candidate in enumerate(candidates, 1):
            if len(trials.outcomes) - trials.count("discarded") == settings.mutants:
                break
            if time.monotonic() > deadline:
                trials.out_of_time = True
                break
            mutant = candidate.mutant
            self.runner.say(
                f"Wrong version {number}: {candidate.file.path}:{mutant.line}, {mutant.description}."
            )
            trials.outcomes.append((candidate, await self._try(candidate)))
        return trials

    def _in_order(self, files: Sequence[SourceFile]) -> list[Candidate]:
        """Put first the mutants that the new tests can catch, and then the reverted functions."""
        mutants = choose_mutants(files, self.measured.missed)
        mutants = mutants or wrong_results(files, self.measured.missed)[:2]
        reverts = reverted_functions(files, self.measured.missed)
        # With one changed function, the new tests have been seen to fail without it.
        if sum(len(file.functions) for file in files) < 2:
            reverts = []
        reverts.sort(key=lambda each: (bool(self._tests(each)[0]), bool(each.file.lines & each.lines)))
        aimed = [each for each in mutants if self._tests(each)[0]]
        if not self.others_count:
            return aimed
        rest = [each for each in mutants if each not in aimed[:2]]
        share = self.runner.session.settings.mutants // 3
        return [*aimed[:2], *reverts[:share], *rest]

    def _tests(self, candidate: Candidate) -> tuple[list[str], list[str] | None]:
        """List the new tests that may notice a mutant, and the others, for which None stands for all."""
        reaching = self.measured.tests_that_run(candidate.file.path, candidate.lines, self.new_tests)
        if reaching is None or not candidate.function:
            return list(self.new_tests), None
        new = set(self.new_tests)
        others = [
            test for test in reaching if reports.status(self.after, test) == "passed" and test not in new
        ]
        return [test for test in reaching if test in new], others if len(others) <= _MAX_SELECTED else None

    async def _try(self, candidate: Candidate) -> Outcome:
        file = candidate.file
        data = encoded_like(file.data, candidate.mutant.applied(file.source))
        commit = await self.runner.repository.write(self.head, {file.path: data})
        new, others = self._tests(candidate)
        first = await self._outcome(commit, new[:_MAX_SELECTED]) if new else "survived"
        if first == "caught":
            # That they fail on the old code is known already, and is not a wrong version caught.
            return "caught" if candidate.mutant.kind == "undo" else "caught by new"
        if first == "survived" and self.others_count:
            first = await self._outcome(commit, others) if others != [] else first
        return first

    async def _outcome(self, commit: str, tests: list[str] | None) -> Outcome:
        runner, timeout = self.runner, self.runner.short_timeout
        if tests is None:
            report, tests = (
                await runner.run(commit, timeout=timeout),
                reports.with_status(self.after, "passed"),
            )
        else:
            report = await runner.rerun(commit, tests, self.after, timeout=timeout)
        results = case_ids.aligned(report, self.after)["results"]
        failed = [results[test] for test in tests if test in results and results[test]["status"] == "failed"]
        if any(not result.get("crashed") for result in failed):
            return "caught"
        return "discarded" if failed or report["problem"] or not results.keys() >= set(tests) else "survived"
