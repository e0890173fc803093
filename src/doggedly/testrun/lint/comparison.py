"""What the project's checks say of a change, and whether that would fail its CI."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from doggedly.base.encoding import decode
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.linter import LintTool
from doggedly.git.changes import FileChange
from doggedly.testrun.lint import output
from doggedly.testrun.lint.check import Check, Trigger
from doggedly.testrun.lint.finder import Found
from doggedly.testrun.lint.output import Complaint
from doggedly.testrun.lint.runner import LintRunner, Readiness, Result

_READERS = {name: read for each in ECOSYSTEMS for name, read in each.settings_readers.items()}
_MANIFESTS = {name for each in ECOSYSTEMS for name in each.linters.manifests}
_SCHEMA = re.compile(r"\.(?:proto|prisma|graphql|gql|thrift)$|(?:openapi|swagger)[^/]*\.(?:json|ya?ml)$")
_SWITCHED_OFF = "The change takes it out of CI, or lets it fail there."


@dataclass(frozen=True, kw_only=True)
class Outcome:
    check: Check
    not_run: str = ""
    """Why there is no result."""
    differs: str = ""
    """How it ran otherwise than in CI."""
    passed: bool = False
    new: list[Complaint] = field(default_factory=list)
    excused: str = ""
    """Why the new complaints would not fail CI, or cannot be said to. It is empty if they would."""
    edited: str = ""
    """A sentence on what the change does to the check itself."""
    hidden: list[Complaint] = field(default_factory=list)
    """New complaints that the check makes only as it was before the change."""

    @property
    def failing(self) -> list[Complaint]:
        """Beside an error, a warning is not what failed the check."""
        return [] if self.excused else [each for each in self.new if not each.is_warning] or self.new


async def compare(
    runner: LintRunner, base: str, head: str, *, only_formatters: bool = False
) -> list[Outcome]:
    """Run the base's checks that the change can concern: on the head, and then if need be on the base."""
    before = await runner.find(base)
    if not before.checks:
        return []
    changes, after = await runner.session.repository.changes(base, head), await runner.find(head)
    concerned, controls = [], {}
    edits: dict[object, str] = {}
    plan = list(_plan(before, after, changes))
    # The form that a change leaves of such a check would only say the same again.
    kept = {check.name for _, check, edited in plan if check.gates and edited.startswith(_SWITCHED_OFF)}
    for old, check, edited in (each for each in plan if each[1].gates or each[1].name not in kept):
        if (check.tool.formats or not only_formatters) and (edited or _concerns(check, changes)):
            concerned.append(
                check if _is_triggered(check, changes) else _advisory(check, "CI skips these files")
            )
            controls[check.key], edits[check.key] = old, edits.get(check.key) or edited
    concerned.sort(key=lambda check: not check.gates)
    found = Found(concerned, before.packages | after.packages, [])
    outcomes = []
    for check, ready in await runner.survey(head, found):
        if check.tool.reads_packages and not ready.differs:
            ready = ready._replace(differs=_stale_packages(check, before, after, changes))
        outcome = await _outcome(runner, controls[check.key], check, ready, base, head, changes)
        if edits[check.key] and not edits[check.key].startswith(_SWITCHED_OFF) and not outcome.not_run:
            hidden = await _as_it_was(runner, controls[check.key], base, head, changes)
            outcome = replace(outcome, hidden=[each for each in hidden if each not in outcome.new])
        outcomes.append(replace(outcome, edited=edits[check.key]))
    return outcomes


async def _as_it_was(
    runner: LintRunner, old: Check, base: str, head: str, changes: Sequence[FileChange]
) -> list[Complaint]:
    """Find what the check's old command and settings would newly say of the new code."""
    settings = [each.path for each in changes if _edits_settings(old.tool, each)]
    commit = await runner.session.repository.restore(head, base, settings) if settings else head
    now = await runner.run(old, commit)
    then = await runner.run(old, base) if now.complaints else Result()
    return [] if then.problem else output.new_ones(now.complaints, then.complaints, changes)


def _plan(before: Found, after: Found, changes: Sequence[FileChange]) -> Iterator[tuple[Check, Check, str]]:
    """Yield each check of the base, the form in which it judges the head, and how the change edits it."""
    old_keys = {each.key for each in before.checks}
    old_names = {each.name for each in before.checks if each.gates}
    added = [each for each in after.checks if each.gates and each.name not in old_names]
    for old in before.checks:
        settings = next((each.path for each in changes if _edits_settings(old.tool, each)), "")
        edited = f"The change edits its settings in {settings}, and the new ones are used." * bool(settings)
        heirs = [each for each in after.checks if each.name == old.name and each.gates == old.gates]
        if same := [each for each in heirs if each.key == old.key]:
            yield from ((old, each, edited) for each in same)
        elif others := [each for each in heirs if each.key not in old_keys]:
            yield from (
                (old, each, "The change edits how it is run, and the new way is used.") for each in others
            )
        elif not old.gates:
            yield old, old, edited
        elif settings or any({*each.tool.suffixes} & {*old.tool.suffixes} for each in added):
            # Without its settings, or after another tool has had its way, it would fail a sound migration.
            yield old, _advisory(old, "the change retires it"), _SWITCHED_OFF
        else:
            yield old, old, f"{_SWITCHED_OFF} It still judges this change."


async def _outcome(
    runner: LintRunner,
    control: Check,
    check: Check,
    ready: Readiness,
    base: str,
    head: str,
    changes: Sequence[FileChange],
) -> Outcome:
    if ready.cannot_run:
        return Outcome(check=check, not_run=ready.cannot_run)
    excused = check.place.advisory or ready.differs
    # Only a check that may fail the change needs the whole base as its control.
    only = [each.path for each in changes] if excused else None
    await runner.session.log("progress", f"Running the project's check: {check}", None)
    now = await runner.run(check, head, only)
    then = await runner.run(control, base, only) if now.complaints else Result()
    if problem := now.problem or (then.problem and f"on the old code, {then.problem}"):
        return Outcome(check=check, not_run=problem)
    new = output.new_ones(now.complaints, then.complaints, changes)
    excused = excused or _excuse(now, then)
    return Outcome(check=check, differs=ready.differs, passed=not now.failed, new=new, excused=excused)


def _excuse(now: Result, then: Result) -> str:
    if not now.failed:
        return "it still exits with 0"
    if then.failed:
        return "it fails here on the old code too, so either CI was red or it runs differently there"
    return "a package seems to be missing here" if now.lacks_package else ""


def _advisory(check: Check, why: str) -> Check:
    return replace(check, place=check.place.unless(why))


def _concerns(check: Check, changes: Sequence[FileChange]) -> bool:
    """A type checker may follow imports out of its folder."""
    inside = "" if check.tool.reads_packages else f"{check.place.folder}/".lstrip("/")
    return any(c.path.startswith(inside) and c.path.endswith(tuple(check.tool.suffixes)) for c in changes)


def _stale_packages(check: Check, before: Found, after: Found, changes: Sequence[FileChange]) -> str:
    """CI installs and generates afresh, while what is here was made for the old code."""
    old, new = (found.packages.get(check.place.folder, {}) for found in (before, after))
    if any(version and version != old.get(name) for name, version in new.items()):
        return "the change alters the dependencies, which may not be installed"
    schema = next((each.path for each in changes if _SCHEMA.search(each.path)), "")
    return schema and f"CI may first generate code from {schema}"


def _edits_settings(tool: LintTool, change: FileChange) -> bool:
    name = posixpath.basename(change.path)
    if name not in _MANIFESTS or name not in _READERS:
        return any(fnmatchcase(name, glob) for glob in tool.files)
    word = tool.name.removeprefix("cargo ").split()[0]
    with suppress(Exception):  # each reader has its parser's errors, and the tool will report them
        old = _READERS[name](decode(change.old or b""), "", [word])
        new = _READERS[name](decode(change.new or b""), "", [word])
        keys = [key for key in old.keys() | new.keys() if word in key and "scripts" not in key]
        return any(old.get(key) != new.get(key) for key in keys)
    return False


def _is_triggered(check: Check, changes: Sequence[FileChange]) -> bool:
    return any(
        (not each.paths or _is_listed(change.path, each.paths)) and not _is_listed(change.path, each.ignored)
        for each in check.place.triggers or [Trigger()]
        for change in changes
    )


def _is_listed(path: str, globs: Sequence[str]) -> bool:
    """As in GitHub's filters, the last glob that matches decides, and one `*` stays within a folder."""
    listed = False
    for glob in globs:
        plain = glob.removeprefix("!")
        fits = "**" in plain or plain.count("/") == path.count("/")
        if fits and any(fnmatchcase(path, each) for each in (plain, re.sub(r"\*\*/", "", plain))):
            listed = plain == glob
    return listed
