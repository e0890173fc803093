"""`--quick`: narrowing a suite to the tests that can reach a change."""

import posixpath
import re

from doggedly.base.errors import ToolError
from doggedly.ecosystems import ECOSYSTEMS
from doggedly.ecosystems.common.modules import Snapshot
from doggedly.ecosystems.common.reach import CannotTell, Question
from doggedly.ecosystems.common.report import Part, Report, Suite
from doggedly.judge.change import Change
from doggedly.judge.paths import has_test_name, is_auxiliary, is_documentation, is_test
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner


async def part_of(suite: Suite, change: Change, commit: str) -> Part:
    """Find the tests of `commit` that can reach its difference from the base. Raises CannotTell for all."""
    if change.settings:
        raise CannotTell(f"{change.settings[0].path} decides how tests run")
    owner = next(
        (e for e in ECOSYSTEMS if suite["runner"] in [r.name for r in (*e.runners, *e.guessed_runners)]), None
    )
    if owner is None or owner.reach is None:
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
    try:
        for name in map(posixpath.basename, documents):
            if any(map(is_test, await question.head.matching(re.escape(name)))):
                raise CannotTell(f"a test names {name}")
        part: Part = await owner.reach(question)
    except ToolError:
        raise CannotTell("the repository is too large to search") from None
    if not any(map(is_test, part["files"])):
        raise CannotTell("no test was found that uses the change")
    return part | {"files": sorted({*part["files"], *documents})}  # their examples may be tests


async def need_others(whole: SuiteRunner, head: str, part: Part, report: Report) -> bool:
    """Tell whether a test that failed in a part passes when the rest of its file runs too."""
    failed = reports.with_status(report, "failed")
    if not failed or not part["skip"]:
        return False
    again = case_ids.aligned(await whole.rerun(head, failed, report, scope="files"), report)
    return any(reports.status(again, test) == "passed" for test in failed)
