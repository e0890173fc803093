"""`--quick`: narrowing a suite to the tests that can reach a change."""

import posixpath
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from doggedly.base.errors import ToolError
from doggedly.ecosystems import ecosystem_of
from doggedly.ecosystems.common.modules import Snapshot
from doggedly.ecosystems.common.reach import CallMap, CannotTell, Question
from doggedly.ecosystems.common.report import Part, Report, Suite
from doggedly.judge import call_map
from doggedly.judge.change import Change
from doggedly.judge.paths import has_test_name, is_auxiliary, is_documentation, is_test
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_FEW_FILES = 2


async def choose(base: SuiteRunner, change: Change) -> tuple[Part, bool]:
    """Choose the tests, and tell whether by what they ran on the base.

    Until that is known, a narrow choice by the text will do.
    """
    choice = partial(part_of, base.suite, change, change.head)
    if not call_map.can_map(base):
        return await choice(), False
    if (calls := await call_map.stored(base, change, wide=True)) is None:
        question, _ = await _question(base.suite, change, change.head)  # no map helps with what this refuses
        with suppress(CannotTell):
            part = await choice()
            chosen, tests = (sum(map(has_test_name, files)) for files in (part["files"], question.files))
            if chosen <= max(tests / 2, _FEW_FILES):
                return part, False
        base.say("Running all the tests on the untouched code, to learn which of them run each function.")
        calls = await call_map.record(base, change, wide=True)
    return await choice(calls), all(
        file.path in calls.functions for file in change.source.files if file.old_source
    )


async def part_of(suite: Suite, change: Change, commit: str, calls: CallMap | None = None) -> Part:
    """Find the tests of `commit` that can reach its difference from the base. Raises CannotTell for all."""
    question, documents = await _question(suite, change, commit)
    owner = ecosystem_of(suite["runner"])
    assert owner and owner.reach
    try:
        for name in map(posixpath.basename, documents):
            if any(map(is_test, await question.head.matching(re.escape(name)))):
                raise CannotTell(f"a test names {name}")
        part: Part = await owner.reach(replace(question, calls=calls))
    except ToolError:
        raise CannotTell("the repository is too large to search") from None
    if not any(map(is_test, part["files"])):
        raise CannotTell("no test was found that uses the change")
    return part | {"files": sorted({*part["files"], *documents})}  # their examples may be tests


async def _question(suite: Suite, change: Change, commit: str) -> tuple[Question, list[str]]:
    """Return the changed documents too."""
    if change.settings:
        raise CannotTell(f"{change.settings[0].path} decides how tests run")
    if (owner := ecosystem_of(suite["runner"])) is None or owner.reach is None:
        raise CannotTell(f"it cannot choose among the tests of `{suite['command']}`")
    files = change.files if commit == change.head else await change.repository.changes(change.base, commit)
    documents = [file.path for file in files if is_documentation(file.path)]
    changes = [file for file in files if file.path not in documents]
    for file in changes:
        if file.link or posixpath.splitext(file.path)[1] not in owner.languages:
            raise CannotTell(f"any test may read {file.path}")
    question = Question(
        changes=changes,
        head=Snapshot(change.repository, commit, ()),
        files=await change.repository.files(commit),
        is_test=has_test_name,
        is_prose=lambda path: (is_documentation(path) or is_auxiliary(path)) and not is_test(path),
    )
    return question, documents


async def need_others(whole: SuiteRunner, head: str, part: Part, report: Report) -> bool:
    """Tell whether a test that failed in a part passes when the rest of its file runs too."""
    failed = reports.with_status(report, "failed")
    if not failed or not part["skip"]:
        return False
    again = case_ids.aligned(await whole.rerun(head, failed, report, scope="files"), report)
    return any(reports.status(again, test) == "passed" for test in failed)
