"""Findings, and the verdict that they add up to."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, TypedDict

from doggedly.base.text import Json, first_line, one_line
from doggedly.ecosystems.common.report import Report

Level = Literal["proven", "checked", "none"]

Effect = Literal["fails", "voids", "unproven", "proves", "flag", "unmeasured", "note"]
"""What a finding does to the verdict, and under which key of the JSON it is listed.

- `fails` makes the change fail, with the level `none`. It is listed in `regressions`.
- `voids` gives the level `none` without a failure, since there is no evidence at all.
- `unproven` allows at most `checked`. It is listed in `gaps`.
- `proves` is evidence. `proven` needs every kind in `EVIDENCE`.
- `flag` and `unmeasured` decide nothing. They are listed in `flags` and `not_checked`.
- `note` decides nothing either. Its kind may have a key of its own, such as `flaky`.
"""

EVIDENCE = frozenset(["red_to_green", "run", "caught"])
"""Tests failed without the change and pass with it, they ran all of it, and they caught its mutants."""


@dataclass(frozen=True)
class Finding:
    """One thing that a check has found."""

    kind: str
    effect: Effect
    file: str = ""
    line: int = 0
    """0 when it is not known."""
    message: str = ""
    test: str = field(default="", kw_only=True)
    """The id of the test that it is about, or the command that failed."""
    old: str = field(default="", kw_only=True)
    new: str = field(default="", kw_only=True)
    """What a test expected before and after the change."""
    function: str = field(default="", kw_only=True)
    source: str = field(default="", kw_only=True)
    """The function at its line, and that line's text. The judge fills them in."""
    on_base: bool = field(default=False, kw_only=True)
    """Its line is one of the old code."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file

    def __str__(self) -> str:
        subject = self.test if self.effect == "unproven" else ""
        return ": ".join(filter(None, [self.place, f"{subject} {self.message}".strip()])) or self.test

    def masked(self, mask: Callable[[str], str]) -> "Finding":
        """A finding may quote source. A test's id stays as it is, since it selects the test."""
        texts: Json = {key: mask(getattr(self, key)) for key in ("message", "old", "new", "source")}
        return replace(self, **texts)


def first_flags(flags: list[Finding], limit: int) -> list[Finding]:
    """The first few, and a count of the others."""
    rest = flags[limit:]
    return [*flags[:limit], Finding(rest[0].kind, "flag", message=f"and {len(rest)} more")] if rest else flags


class TestNote(TypedDict):
    test: str
    file: str
    line: int
    why: str


class ChangedBehaviour(TypedDict):
    test: str
    file: str
    line: int
    old: str
    new: str


class Place(TypedDict):
    file: str
    line: int
    name: str


class CoverageResult(TypedDict):
    changed: int
    run: int
    untested: dict[str, list[int]]
    """By file, the changed lines that no test runs."""
    untested_functions: list[Place]
    of_tested_code: bool
    """The change is only tests, so the lines are those of the functions that they test."""


class Survivor(TypedDict):
    file: str
    line: int
    function: str
    kind: str
    description: str


class MutationResult(TypedDict):
    tried: int
    """Without the mutants that merely crashed, hung or did not compile."""
    caught: int
    survived: list[Survivor]
    discarded: int
    """How many did crash, hang or not compile."""


class VerdictKeys(TypedDict, total=False):
    """The findings as `verify`, `build` and `solve` all have them in their output."""

    regressions: dict[str, str]
    gaps: list[str]
    red_to_green: list[str]
    broken_promises: list[TestNote]
    """Old tests that fail on the new code, and were removed or loosened."""
    changed_behaviour: list[ChangedBehaviour]
    """Tests whose old version fails on the new code, and whose new version fails on the old code."""
    removed_tests: list[TestNote]
    """Removed, renamed or skipped, though their old versions still pass."""
    flaky: list[str]
    flags: list[str]
    coverage: CoverageResult | None
    mutants: MutationResult | None
    not_checked: list[str]
    findings: list[Json]
    """Each `Finding` but the evidence."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the tests show about a change."""

    findings: list[Finding]
    coverage: CoverageResult | None = None
    mutants: MutationResult | None = None
    repo: str = ""
    base: str = ""
    commit: str = ""
    files: list[str] = field(default_factory=list)
    suite: Json | None = None
    """The runner and the command, with the counts of its results `before` and `after`."""
    sandbox: str = ""
    access: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    proof_required: bool = False
    report: Report | None = field(default=None, repr=False)
    """The suite's report on the new code, which can be the next change's baseline."""

    @property
    def proof(self) -> Level:
        effects = {finding.effect for finding in self.findings}
        if effects & {"fails", "voids"}:
            return "none"
        shown = {finding.kind for finding in self._with("proves")}
        return "proven" if shown >= EVIDENCE and "unproven" not in effects else "checked"

    @property
    def failure(self) -> str | None:
        """Why `doggedly verify` would exit with 1."""
        if regressions := self.regressions:
            test, why = next(iter(regressions.items()))
            more = f" (and {len(regressions) - 1:,} more)" if len(regressions) > 1 else ""
            return f"{test}: {one_line(first_line(why), 200)}{more}"
        if self.proof_required and self.proof != "proven":
            return f"Proof was required, and it is only `{self.proof}`."
        return None

    @property
    def regressions(self) -> dict[str, str]:
        """What makes the change fail, by test id, command or place, with the reason."""
        found: dict[str, str] = {}
        for each in self._with("fails"):
            name = each.test or each.place or each.kind
            why = str(each) if each.kind == "lint" else each.message
            found[name] = f"{found[name]}\n{why}" if name in found else why
        return found

    @property
    def gaps(self) -> list[str]:
        """What is missing for `proven`."""
        return list(map(str, self._with("unproven")))

    @property
    def red_to_green(self) -> list[str]:
        """The tests that fail on the old code and pass on the new."""
        return [each.test for each in self._with("proves", "red_to_green")]

    @property
    def flags(self) -> list[str]:
        """What is worth a look."""
        return list(map(str, self._with("flag")))

    @property
    def not_checked(self) -> list[str]:
        """The checks that could not be made, and why."""
        return list(map(str, self._with("unmeasured")))

    def to_json(self) -> Json:
        """The `output` of `doggedly verify --json`."""
        about = ("proof", "repo", "base", "commit", "files", "suite", "sandbox", "access", "notes")
        return {**self.keys_in_output(), **{key: getattr(self, key) for key in about}}

    def keys_in_output(self) -> VerdictKeys:
        def about_tests(kind: str) -> list[TestNote]:
            found = self._with("note", kind)
            return [
                TestNote(test=each.test, file=each.file, line=each.line, why=each.message) for each in found
            ]

        return VerdictKeys(
            regressions=self.regressions,
            gaps=self.gaps,
            red_to_green=self.red_to_green,
            broken_promises=about_tests("broken_promise"),
            changed_behaviour=[
                ChangedBehaviour(test=each.test, file=each.file, line=each.line, old=each.old, new=each.new)
                for each in self._with("note", "changed_behaviour")
            ],
            removed_tests=about_tests("removed_test"),
            flaky=[each.test for each in self._with("note", "flaky")],
            flags=self.flags,
            coverage=self.coverage,
            mutants=self.mutants,
            not_checked=self.not_checked,
            findings=[asdict(each) for each in self.findings if each.effect != "proves"],
        )

    def _with(self, effect: Effect, kind: str | None = None) -> list[Finding]:
        return [each for each in self.findings if each.effect == effect and kind in (None, each.kind)]
