"""The project's own checks in a task: its formatters tidy the changed files, and the rest is reported."""

from doggedly.coding.fix.state import FixTask
from doggedly.coding.judging import open_session
from doggedly.judge.paths import is_test_data
from doggedly.runtime.context import Context
from doggedly.testrun.lint.comparison import Outcome, compare
from doggedly.testrun.lint.runner import LintRunner


async def formatted(context: Context, job: FixTask, since: str, commit: str) -> str:
    """Format the files that changed `since`.

    A file that the formatter would have changed before the task is left alone, to keep the diff to the point.
    """
    if not job.get("linters"):
        return commit
    runner = await _runner(context, job)
    changed = {each.path for each in await runner.session.repository.changes(since, commit)}
    for outcome in await compare(runner, job["base"], commit, only_formatters=True):
        if paths := [
            each.file for each in outcome.new if each.file in changed and not is_test_data(each.file)
        ]:
            commit = await runner.format(outcome.check, commit, paths)
    return commit


async def outcomes(context: Context, job: FixTask, commit: str) -> list[Outcome]:
    return await compare(await _runner(context, job), job["base"], commit) if job.get("linters") else []


async def _runner(context: Context, job: FixTask) -> LintRunner:
    return LintRunner(await open_session(context, job["repo"]), job["environment"], job["name"])
