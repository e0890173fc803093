"""Choosing mutants of a change, and finding out whether the tests catch them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, takewhile, zip_longest
from typing import Literal

from doggedly.base.text import digest
from doggedly.ecosystems.common.language import Mutant
from doggedly.ecosystems.common.mutant_server import Edit
from doggedly.ecosystems.common.report import Report
from doggedly.judge.change import SourceFile, encoded_like
from doggedly.judge.coverage import Measured
from doggedly.judge.mutant_runs import Fate, SeparateRuns, ServedRuns
from doggedly.judge.verdict import MutationResult, Survivor
from doggedly.testrun import reports
from doggedly.testrun.session import Scope, SuiteRunner
from doggedly.testrun.trials import TrialRunner

_MAX_A_FUNCTION = 40
# A wrong result says the most about a test, and a changed constant the least.
_KINDS = ("value", "condition", "statement", "operator", "constant")

Outcome = Literal["caught by new", "caught", "survived", "discarded"]

_ENOUGH = 3
"""With fewer judged mutants than this, one harmless survivor would decide the verdict."""
_LARGE = 30
"""A sample of this size is seldom unlucky."""
_TRIES = 3
_SHOWN = 40
_MAX_SELECTED = 500
_MAX_EXTRA = 5


# The order in which mutants are tried. It depends on the code alone.


@dataclass(frozen=True)
class Candidate:
    """A mutant, with its place in the change."""

    file: SourceFile
    function: str
    mutant: Mutant
    lines: frozenset[int]
    """A test must run one of these to notice."""
    seen: str = ""
    """The value that it was seen to alter, if that is chosen at run time."""

    @property
    def place(self) -> tuple[str, str]:
        return self.file.path, self.function

    @property
    def edit(self) -> tuple[str, int, str]:
        return self.file.path, self.mutant.start, self.mutant.text

    @property
    def is_nearby(self) -> bool:
        """Whether it is on an unchanged line of a changed function."""
        return self.mutant.kind != "undo" and self.mutant.line not in self.file.lines

    @property
    def description(self) -> str:
        return self.mutant.description + (f" ({self.seen})" if self.seen else "")

    def is_same(self, survivor: Survivor) -> bool:
        is_here = (survivor["file"], survivor["function"]) == self.place
        return is_here and survivor["description"].startswith(self.mutant.description)

    @property
    def is_in_new_function(self) -> bool:
        return bool(self.function) and all(each.name != self.function for each in self.file.old_functions)


def choose_mutants(files: Sequence[SourceFile], *, nearby: bool = False) -> list[Candidate]:
    """Take a mutant from each function in turn, so that a few reach much of the change.

    `nearby` takes the other lines of the changed functions, for a change whose own lines give too few.
    """
    by_function: dict[tuple[str, str], list[Candidate]] = defaultdict(list)
    for file in files:
        others = frozenset().union(*(each.body for each in file.functions)) - file.lines
        for mutant in file.language.mutants(file.source, others if nearby else file.lines):
            name = file.function_at(mutant.line)
            by_function[file.path, name].append(Candidate(file, name, mutant, frozenset([mutant.line])))
    groups = [
        _varied(by_function[key]) for key in sorted(by_function, key=lambda key: (not key[1], digest(key)))
    ]
    return [each for row in zip_longest(*groups) for each in row if each]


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


def reverted_functions(files: Sequence[SourceFile]) -> list[Candidate]:
    """Make a mutant of each changed function as it was. Only this tests a change that removes code."""
    found = []
    for file in files:
        before = {function.name: function for function in file.old_functions}
        for function in file.functions:
            if old := before.get(function.name):
                mutant = Mutant(
                    line=min(file.lines & function.body, default=function.line),
                    start=function.start,
                    end=function.end,
                    text=file.old_source[old.start : old.end],
                    kind="undo",
                    description=f"`{function.name}` as it was before the change",
                )
                found.append(Candidate(file, function.name, mutant, function.body))
    return found


def _told(old: str, new: str) -> str:
    """Say what became of a value. Of a long one, the start would show no difference."""
    if max(len(old), len(new)) <= _SHOWN:
        return f"`{new}`, not `{old}`"
    if old.startswith("["):
        return "a list with one item more or less"
    return "text with an X added" if old.endswith(("'", '"')) else "with its numbers, texts and flags altered"


# Whether the tests would catch a wrong version of the change.


@dataclass
class Trials:
    """The mutants that were tried, each with its outcome."""

    outcomes: list[tuple[Candidate, Outcome]] = field(default_factory=list)
    unneeded: list[Candidate] = field(default_factory=list)
    """Changed functions that can be put back as they were with no test failing. That is no wrong version."""
    out_of_time: bool = False

    def count(self, *outcomes: Outcome) -> int:
        return sum(outcome in outcomes for _, outcome in self.outcomes)

    @property
    def judged(self) -> int:
        return len(self.outcomes) - self.count("discarded")

    @property
    def survivors(self) -> list[Candidate]:
        found = (each for each, outcome in self.outcomes if outcome == "survived")
        return sorted(found, key=lambda each: (each.file.path, each.mutant.line))

    @property
    def most_survive(self) -> bool:
        return 2 * self.count("survived") > self.judged

    def holds(self, place: tuple[str, str]) -> bool:
        """Tell whether a mutant of this function is caught."""
        return any(each.place == place and outcome.startswith("caught") for each, outcome in self.outcomes)

    def lists(self, survivor: Survivor) -> bool:
        return any(each.is_same(survivor) for each in self.survivors)

    def loose(self) -> list[Candidate]:
        """List the wrong values that survive in a new function of which no mutant is caught."""
        values = [each for each in self.survivors if each.mutant.kind == "value"]
        return [each for each in values if each.is_in_new_function and not self.holds(each.place)]

    def result(self) -> MutationResult:
        survived = [
            Survivor(
                file=each.file.path,
                line=each.mutant.line,
                function=each.function,
                kind=each.mutant.kind,
                description=each.description,
            )
            for each in self.survivors
        ]
        caught = self.count("caught by new", "caught")
        return MutationResult(
            tried=self.judged, caught=caught, survived=survived, discarded=self.count("discarded")
        )


@dataclass(frozen=True, kw_only=True)
class Mutation:
    runner: SuiteRunner
    head: str
    files: Sequence[SourceFile]
    after: Report
    measured: Measured
    new_tests: Sequence[str]
    """The tests that are to hold the change in place. They run first."""
    others_count: bool
    """Whether the rest of the suite may catch what they miss."""
    survivors: Sequence[Survivor] = ()

    @cached_property
    def _own(self) -> list[Candidate]:
        return choose_mutants(self.files)

    @cached_property
    def _nearby(self) -> list[Candidate]:
        return choose_mutants(self.files, nearby=True)

    async def run(self) -> Trials | None:
        """Try mutants of the files, unless they are switched off."""
        if not (size := self.runner.session.settings.mutants):
            return None
        if not self._misses_all():
            served = self._served(size)
            try:
                trials = await self._try_all(served)
                if await served.still_sound():
                    return trials
            finally:
                await served.server.close()
        return await self._try_all(None)

    async def _try_all(self, served: ServedRuns | None) -> Trials:
        settings, trials = self.runner.session.settings, Trials()
        started = time.monotonic()
        for candidate in self._sample(trials, settings.mutants):
            if settings.mutation_time is not None and time.monotonic() - started > settings.mutation_time:
                trials.out_of_time = True
                break
            place = f"{candidate.file.path}:{candidate.mutant.line}"
            is_undo = candidate.mutant.kind == "undo"
            label = "Undoing a part" if is_undo else f"Wrong version {len(trials.outcomes) + 1}"
            self.runner.say(f"{label}: {place}, {candidate.description}.")
            candidate, outcome = await self._try(candidate, served)
            if not is_undo:
                trials.outcomes.append((candidate, outcome))
            elif outcome == "survived":
                trials.unneeded.append(candidate)
        return trials

    def _sample(self, trials: Trials, size: int) -> Iterator[Candidate]:
        """Yield the mutants to try, given the outcomes so far."""
        if self._misses_all():
            return
        draw, own, enough = partial(self._draw, trials), self._own, min(size, _ENOUGH)
        yield from draw(own, _TRIES * size, lambda: trials.judged >= size)
        needs_nearby = self.others_count and (self.survivors or trials.judged < enough)
        nearby = self._nearby if needs_nearby else []
        yield from draw(nearby, _TRIES * enough, lambda: trials.judged >= enough)
        if self.new_tests:
            yield from self._second_look(trials, own, size)
        # Tests of other lines bring other mutants into the sample, which must not hide a known survivor.
        for survivor in self.survivors:
            same = [each for each in (*own, *nearby) if each.is_same(survivor)]
            yield from draw(same, _ENOUGH, partial(trials.lists, survivor))

    def _second_look(self, trials: Trials, own: list[Candidate], size: int) -> Iterator[Candidate]:
        """Before the tests are found wanting, rule out a sample that was merely unlucky."""
        draw = partial(self._draw, trials)
        if trials.most_survive:
            yield from draw(own, _TRIES * size, lambda: trials.judged >= min(2 * size, _LARGE))
        for place in dict.fromkeys(each.place for each in trials.loose()[: size // 3]):
            yield from draw(
                [each for each in own if each.place == place], _ENOUGH, partial(trials.holds, place)
            )
        reached = (each for each in own if self._tests(each)[0])
        yield from draw(reached, min(size // 2, _MAX_EXTRA), lambda: trials.count("caught by new"))
        # With one changed function, the new tests have been seen to fail without it.
        if self.others_count and sum(len(file.functions) for file in self.files) > 1:
            reverts = reverted_functions(self.files)
            reverts.sort(key=lambda each: (bool(self._tests(each)[0]), bool(each.file.lines & each.lines)))
            yield from draw(reverts, min(size // 3, _MAX_EXTRA), lambda: False)

    def _draw(
        self, trials: Trials, candidates: Iterable[Candidate], limit: int, until: Callable[[], object]
    ) -> Iterator[Candidate]:
        """Yield up to `limit` untried mutants that a test may notice, and stop early once `until` holds."""
        tried = {each.edit for each, _ in trials.outcomes}
        new = (each for each in candidates if each.edit not in tried and self._runs(each))
        return takewhile(lambda _: not until(), islice(new, limit))

    def _misses_all(self) -> bool:
        """Tell whether there are changed lines to run, and no test runs any."""
        seen = [(file.lines, self.measured.files.get(file.path)) for file in self.files]
        missed = any(each and lines.intersection(each["missed"]) for lines, each in seen)
        return missed and not any(each and lines.intersection(each["run"]) for lines, each in seen)

    def _runs(self, candidate: Candidate) -> bool:
        """Tell whether a test may notice it. A function that this build leaves out has no line that ran."""
        if (seen := self.measured.files.get(candidate.file.path)) is not None:
            functions = [each.body for each in candidate.file.functions if each.name == candidate.function]
            never_runs = candidate.lines.issubset([*seen["missed"], *seen.get("unbuilt", ())])
            if never_runs or (functions or [candidate.lines])[0].isdisjoint(seen["run"]):
                return False
        return self.others_count or bool(self._tests(candidate)[0])

    def _tests(self, candidate: Candidate) -> tuple[list[str], list[str] | None]:
        """List the new tests that may notice a mutant, and the others, for which None stands for all."""
        reaching = self.measured.tests_that_run(candidate.file.path, candidate.lines, self.new_tests)
        if reaching is None or not candidate.function:
            return list(self.new_tests), None
        new = set(self.new_tests)
        others = [
            test for test in reaching if reports.status(self.after, test) == "passed" and test not in new
        ]
        # What it computes on import may be checked by any test.
        if self.measured.ran_outside_tests(candidate.file.path, candidate.lines):
            return list(self.new_tests), None
        return [test for test in reaching if test in new], others

    def _edit(self, candidate: Candidate) -> Edit:
        file, mutant = candidate.file, candidate.mutant
        data = encoded_like(file.data, mutant.applied(file.source))
        outside = self.measured.ran_outside_tests(file.path, candidate.lines)
        runs_on_load = not candidate.function or outside is not False
        return Edit(file.path, file.source, mutant, data, runs_on_load)

    def _served(self, size: int) -> ServedRuns:
        """Tell a server of the mutants that `_sample` is likely to draw, and of the files of their tests."""
        own = list(filter(self._runs, self._own))
        nearby = self._nearby if len(own) < _TRIES * _ENOUGH else []
        reverts = reverted_functions(self.files)
        likely = [*own[: 2 * size], *nearby[: _TRIES * _ENOUGH], *reverts[: _MAX_EXTRA * 2]]
        tests = [self._tests(each) for each in (*own, *nearby, *reverts)]
        files = {self.after["results"][t]["file"] for new, others in tests for t in (*new, *(others or ()))}
        is_known = "" not in files and not (self.others_count and any(others is None for _, others in tests))
        edits = [self._edit(each) for each in likely]
        server = TrialRunner(self.runner, self.head, edits, sorted(files) if is_known else [])
        return ServedRuns(server=server, after=self.after)

    async def _try(self, candidate: Candidate, served: ServedRuns | None) -> tuple[Candidate, Outcome]:
        edit, (new, others) = self._edit(candidate), self._tests(candidate)
        separate = SeparateRuns(runner=self.runner, head=self.head, files=self.files, after=self.after)

        async def run(tests: Sequence[str], selection: Sequence[str], scope: Scope) -> Fate:
            fate = await served.fate(edit, tests) if served else None
            return fate or await separate.fate(edit, tests, selection, scope)

        fate = Fate("survived")
        outcome: Outcome = "survived"
        if new:
            # In separate runs they all run, so that one control serves every mutant.
            fate = await run(new[:_MAX_SELECTED], self.new_tests[:_MAX_SELECTED], "tests")
            outcome = "caught by new" if fate.outcome == "caught" else fate.outcome
        altered = fate.altered
        if outcome == "survived" and self.others_count and others != []:
            tests = self._nearest_first(others or reports.with_status(self.after, "passed"))
            outcome, later = await run(
                tests, tests, "tests" if others and len(others) <= _MAX_SELECTED else "suite"
            )
            altered = altered or later
        return replace(candidate, seen=_told(*altered) if len(altered) == 2 else ""), outcome

    def _nearest_first(self, tests: Sequence[str]) -> list[str]:
        """The tests beside the new ones are the likeliest to notice a mutant."""
        results = self.after["results"]
        near = {results[test]["file"] for test in self.new_tests}
        return sorted(tests, key=lambda test: results[test]["file"] not in near)
