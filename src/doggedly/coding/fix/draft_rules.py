"""What the tester may not do, as far as the diff shows it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.coding.fix import task
from doggedly.coding.fix.state import FixState
from doggedly.ecosystems.common.report import Report
from doggedly.git.changes import FileChange
from doggedly.judge import protection, weak_tests
from doggedly.judge.test_sources import TestVersions
from doggedly.runtime.context import Context

_SKIP_MARK = re.compile(rb"skip|xfail|expectedFailure|#\[ignore|\.todo", re.IGNORECASE)


class Refusal(NamedTuple):
    why: str
    draft: str
    """With what was refused put back."""


async def refusal(context: Context, state: FixState) -> Refusal | None:
    job, draft = state["job"], state["draft"]
    runner, before = await task.open_suite(context, job)
    repository = runner.repository
    changes = await task.unapproved(repository, job, await repository.changes(job["base"], draft))
    if refused := protection.tester_violations(changes, command=await task.commands(repository, job)):
        listed = "\n".join(f"{violation.path} {violation.why}" for violation in refused)
        undone = await repository.restore(draft, job["base"], [violation.path for violation in refused])
        return Refusal(f"Only tests may change, so this was undone:\n{listed}", undone)
    if altered := _altered(job.get("frozen", []), before, changes):
        files = sorted({before["results"][test]["file"] for test in altered})
        why = f"A person named these tests, so they are frozen: {', '.join(altered[:10])}."
        return Refusal(
            f"{why} {', '.join(files)} was put back.", await repository.restore(draft, state["tests"], files)
        )
    return None


def _altered(tests: Sequence[str], before: Report, changes: Sequence[FileChange]) -> list[str]:
    """A change that reaches them another way, as through a fixture, is for the judge to find."""
    versions = TestVersions(changes)
    files = {test: before["results"][test]["file"] for test in tests if test in before["results"]}
    # A file that does not load yet has no ids. All that it held must stay.
    cut = {
        each.path
        for each in changes
        if set((each.old or b"").splitlines()) - set((each.new or b"").splitlines())
    }
    return [
        test
        for test, file in files.items()
        if (
            file in cut
            if before["results"][test].get("unloaded")
            else versions.old(test, file) and not versions.same(test, file)
        )
    ]


def weak(changes: Sequence[FileChange]) -> list[str]:
    return [
        str(problem)
        for change in changes
        if change.new and not change.link
        for problem in weak_tests.weak_tests(change.path, decode(change.new), decode(change.old or b""))
    ]


def has_skips(changes: Sequence[FileChange]) -> bool:
    return any(_SKIP_MARK.search(change.new or b"") for change in changes)
