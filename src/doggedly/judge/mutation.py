"""Whether the tests would catch a wrong version of the change."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from doggedly.core.ports.tests import Report
from doggedly.judge.coverage import Measured
from doggedly.judge.parts import encoded_like
from doggedly.judge.suite_runner import SuiteRunner
from doggedly.proof import case_ids, mutant_choice, reports
from doggedly.proof.changed_code import SourceFile
from doggedly.proof.mutant_choice import Candidate
from doggedly.proof.verdict import MutationResult, Survivor

Outcome = Literal["caught by new", "caught", "survived", "discarded"]

_LEAST_SECONDS = 60
_SUITES = 5
_MAX_SELECTED = 500


@dataclass
class Trials:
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

    async def run(self, files: Sequence[SourceFile]) -> Trials:
        settings, trials = self.runner.context.settings, Trials()
        seconds = settings.mutation_time
        if seconds is None:
            seconds = max(_LEAST_SECONDS, _SUITES * await self.runner.seconds())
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
        """First what the new tests can catch, and functions that they do not run put back as they were."""
        mutants = mutant_choice.mutants(files, self.measured.missed)
        mutants = mutants or mutant_choice.wrong_results(files, self.measured.missed)[:2]
        reverts = mutant_choice.reverts(files, self.measured.missed)
        # With one changed function, the new tests have been seen to fail without it.
        if sum(len(file.functions) for file in files) < 2:
            reverts = []
        reverts.sort(key=lambda each: (bool(self._tests(each)[0]), bool(each.file.lines & each.lines)))
        aimed = [each for each in mutants if self._tests(each)[0]]
        if not self.others_count:
            return aimed
        rest = [each for each in mutants if each not in aimed[:2]]
        share = self.runner.context.settings.mutants // 3
        return [*aimed[:2], *reverts[:share], *rest]

    def _tests(self, candidate: Candidate) -> tuple[list[str], list[str] | None]:
        """The new tests that may notice it, and the others: None stands for all."""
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
        runner, timeout = self.runner, await self.runner.patience()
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
