"""What several steps need to know of a task: its suite, its verdict, and which commit holds what."""

from collections.abc import Sequence

from doggedly.coding.fix.state import Evidence, FixState, FixTask
from doggedly.coding.judging import StoredVerdict, judge_in_run, open_session
from doggedly.ecosystems.common.report import Report
from doggedly.git.changes import FileChange
from doggedly.git.repository import Repository
from doggedly.judge.change import with_inline_tests
from doggedly.judge.runs import Policy
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import Survivor
from doggedly.runtime.context import Context
from doggedly.testrun.scripts import follow
from doggedly.testrun.session import SuiteRunner


async def open_suite(context: Context, job: FixTask) -> tuple[SuiteRunner, Report]:
    """The task's suite, and its report on the task's base."""
    assert job["suite"] and job["baseline"]
    runner = (await open_session(context, job["repo"])).runner(job["suite"], job["name"])
    return runner, await context.services.records.get(job["baseline"])


async def judge_task(
    context: Context,
    job: FixTask,
    commit: str,
    *,
    expected: Sequence[str] = (),
    released: Sequence[str] = (),
    survivors: Sequence[Survivor] = (),
    thorough: bool = True,
) -> StoredVerdict:
    policy = Policy(
        name=job["name"],
        suite=job["suite"],
        old_suite=job.get("old_suite"),
        baseline=await context.services.records.get(job["baseline"]) if job["baseline"] else None,
        must_pass=[test for test in job["must_pass"] if test not in released],
        expected=expected,
        keep_cases=True,
        survivors=survivors,
        lint=False,  # `checking` has run them, and knows whether the coder or the tester must act
        thorough=thorough,
    )
    return await judge_in_run(context, job["repo"], job["base"], commit, policy)


async def evidence_of(context: Context, verdict: StoredVerdict) -> Evidence | None:
    if verdict["report"] is None:
        return None
    return Evidence(
        report=verdict["report"],
        tally=verdict["after"],
        red_to_green=verdict["red_to_green"],
        retired=[note["test"] for note in (*verdict["broken_promises"], *verdict["removed_tests"])],
        flaky=verdict["flaky"],
        verdict=await context.services.records.put(verdict),
    )


async def commands(repository: Repository, job: FixTask) -> str:
    """What judges the work, with the scripts that it calls."""
    lines = [job["suite"]["command"] if job["suite"] else "", *job["checks"]]
    return (await follow(repository, job["base"], *lines)).deciding


async def unapproved(repository: Repository, job: FixTask, changes: Sequence[FileChange]) -> list[FileChange]:
    """Without the protected files that are just as a person approved them."""
    approved = job.get("approved", {})
    return [
        change
        for change in changes
        if change.path not in approved
        or (await repository.read(approved[change.path], [change.path])).get(change.path) != change.new
    ]


async def work_on(repository: Repository, state: FixState, tests: str) -> str:
    """The coder's work so far, on other tests."""
    work = await repository.changes(state["tests"], state["commit"])
    if not work:
        return tests
    commit = await repository.restore(tests, state["commit"], [change.path for change in work])
    inside = {change.path: change.new for change in await repository.changes(state["tests"], tests)}
    shared = [(change.path, change.new, inside[change.path]) for change in work if change.path in inside]
    return await with_inline_tests(repository, commit, shared)


async def tests_of(repository: Repository, state: FixState, commit: str) -> str:
    """The draft, with what the tester made `commit` of on top of the coder's work, and without that work."""
    start = await work_on(repository, state, state["draft"])
    edits = await repository.changes(start, commit)
    work = {change.path for change in await repository.changes(state["tests"], state["commit"])}
    draft = await repository.restore(
        state["draft"], commit, [each.path for each in edits if each.path not in work]
    )
    own = await repository.read(draft, sorted(work))
    shared = [(each.path, own.get(each.path, b""), each.new) for each in edits if each.path in work]
    return await with_inline_tests(repository, draft, shared)


async def is_models_test(context: Context, state: FixState, tests: Sequence[str]) -> bool:
    """Whether the tester wrote or changed each of them."""
    job = state["job"]
    runner, before = await open_suite(context, job)
    versions = TestVersions(await runner.repository.changes(job["base"], state["tests"]))
    old = [test for test in tests if test in before["results"]]
    return not any(versions.same(test, before["results"][test]["file"]) for test in old)
