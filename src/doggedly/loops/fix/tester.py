"""The tester's nodes: it writes tests before the code exists, and we see them fail."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from langgraph.runtime import Runtime

from doggedly.core.context import Context
from doggedly.core.document import decode
from doggedly.core.ports.tests import Report, Result
from doggedly.core.ports.workspace import Change, Repository
from doggedly.core.text import one_line
from doggedly.judge.command_expansion import reach
from doggedly.loops.fix import trial
from doggedly.loops.fix.author import Brief, is_small, take_turn
from doggedly.loops.fix.small_model import sampling
from doggedly.loops.fix.state import FixState, Job
from doggedly.proof import assertions, new_code, protection, reports
from doggedly.proof.paths import is_test
from doggedly.proof.reports import Target

_SKIP_MARK = re.compile(rb"skip|xfail|expectedFailure|#\[ignore|\.todo", re.IGNORECASE)


class _Seen(NamedTuple):
    target: Target
    objection: str | None
    flaky: Sequence[str] = ()
    red: Mapping[str, Result] = {}


async def write_tests(state: FixState, runtime: Runtime[Context]) -> FixState:
    """A refused draft is the start of the next one, so the tester mends it rather than starts again."""
    context, job = runtime.context, state["job"]
    await context.emit("task", "The tester writes tests.", state="testing", role="tester")
    repository = await context.services.repository(job["repo"])
    written = [change.path for change in await repository.changes(job["base"], state["draft"])]
    before: Report = await context.services.records.get(job["baseline"] or "")
    suggested = new_code.TEST_FILE if job["repo"] is None else _new_test_file(job, before)
    values = {
        "plan": state["plan"],
        "objection": state["objection"],
        "failing": reports.with_status(before, "failed")[:10],
        "suggested": suggested,
    }
    brief = Brief(
        role="tester",
        commit=state["draft"],
        values=values,
        show=[*written, *job["files"]],
        expected=written or ([suggested] if suggested else []),
        conversation=state["tester_conversation"],
        temperature=0.6 if state["drafts"] else 0,
    )
    if job["repo"] is None and job["sample"] and not state["attempts"] and await is_small(context, "tester"):
        turn = await sampling.write_examples(context, state)
    else:
        turn = await take_turn(context, job, brief)
    update = FixState(drafts=state["drafts"] + 1, tester_conversation=turn.conversation, said=turn.said)
    if state["attempts"] and (turn.gave_up or turn.commit == state["tests"]):
        stands = f"The tester looked at the disputed test, and it stands. {one_line(turn.said, 600)}"
        return update | {
            "draft": state["tests"],
            "objection": None,
            "feedback": f"{stands}\n\n{state['feedback']}",
        }
    if turn.gave_up and job["repo"]:
        note = f"The tester found no way to test this: {one_line(turn.said, 300)}"
        excused = job | {"behaviour": False}
        return update | {
            "job": excused,
            "draft": job["base"],
            "objection": None,
            "notes": [*state["notes"], note],
        }
    named = reports.mentioned(reports.with_status(before, "failed"), turn.said)
    return update | {"draft": turn.commit, "objection": None if named or job["must_pass"] else turn.problem}


def _new_test_file(job: Job, before: Report) -> str | None:
    """Where a model that cannot look around should put its tests, without rewriting a file of others'."""
    assert job["suite"]
    if job["suite"]["runner"] not in ("pytest", "unittest"):
        return None
    known = sorted({result["file"] for result in before["results"].values() if is_test(result["file"])})
    folder = known[0].rpartition("/")[0] if known else "tests"
    name = "_".join(re.findall("[a-z0-9]+", job["name"].lower())) or "task"
    path = f"{folder}/test_{name}.py".lstrip("/")
    return path.replace(".py", "_more.py") if path in known else path


async def try_tests(state: FixState, runtime: Runtime[Context]) -> FixState:
    """Freezes the draft if it is only tests, checks something, and fails for want of the code."""
    context, job = runtime.context, state["job"]
    repository = await context.services.repository(job["repo"])
    if job["suite"] is None or (state["attempts"] and state["draft"] == state["tests"]):
        return await _freeze(state, repository, state["draft"], state["target"])
    draft = await _tidied(repository, job, state["draft"])
    changes = await repository.changes(job["base"], draft)
    refused = protection.tester_violations(changes, command=await commands(repository, job))
    if refused:
        draft = await repository.restore(draft, job["base"], [violation.path for violation in refused])
        listed = "\n".join(f"{violation.path} {violation.why}" for violation in refused)
        return await _object(state, context, draft, f"Only tests may change, so this was undone:\n{listed}")
    started = time.monotonic()
    seen = await _see_them_fail(state, context, draft, changes)
    # A sample may take twice as long as this, in whole minutes: its endless loop must not cost more.
    minutes = math.ceil((time.monotonic() - started) / 30)
    weak = "\n".join(_weak(changes)) if state["drafts"] else ""
    if weak and not (job["repo"] and reports.shows_something(seen.red, weak)):
        return await _object(state, context, draft, f"Each test must check a result:\n{weak}")
    if seen.objection:
        objection = await trial.without_secrets(repository, job["base"], seen.objection)
        return await _object(state, context, draft, objection)
    update = await _freeze(state, repository, draft, seen.target)
    if seen.red and job["repo"] and not state["feedback"]:
        failures = trial.describe({test: each.get("message", "") for test, each in seen.red.items()}, "")
        feedback = f"These tests do not pass:\n{failures}"
        update["feedback"] = await trial.without_secrets(repository, job["base"], feedback)
        if job["sample"] and not changes and seen.target["red"]:
            update["patience"] = min(minutes * 60, context.settings.command_timeout)
            message = seen.red[seen.target["red"][0]].get("message", "It fails.")
            update["symptom"] = await trial.without_secrets(repository, job["base"], message)
    update["notes"] = [*state["notes"], *(f"Flaky, so it proves nothing: {test}" for test in seen.flaky)]
    return update | {"authored": state["authored"] or bool(state["drafts"] and changes)}


async def commands(repository: Repository, job: Job) -> str:
    """What judges the work, with the scripts that it calls."""
    lines = [job["suite"]["command"] if job["suite"] else "", *job["checks"]]
    return await reach(repository, job["base"], "\n".join(lines))


async def _tidied(repository: Repository, job: Job, draft: str) -> str:
    if job["repo"] or not (written := await repository.read(draft, [new_code.TEST_FILE])):
        return draft
    source = new_code.runnable(decode(written[new_code.TEST_FILE]), job["files"])
    return await repository.write(draft, {new_code.TEST_FILE: source.encode()})


def _weak(changes: Sequence[Change]) -> list[str]:
    return [
        problem
        for change in changes
        if change.new and not change.link
        for problem in assertions.weak_tests(change.path, decode(change.new), decode(change.old or b""))
    ]


async def _see_them_fail(state: FixState, context: Context, draft: str, changes: Sequence[Change]) -> _Seen:
    job = state["job"]
    bench, before = await trial.open_bench(context, job)
    failing = reports.with_status(before, "failed")
    named = {*job["must_pass"], *reports.mentioned(failing, state["said"])} & {*failing}
    if not changes and not named:
        return _Seen(reports.no_target(), _nothing_red(state, before))
    if job["repo"] is None:
        sources = [decode(change.new) for change in changes if change.new]
        draft = await bench.repository.write(draft, new_code.empty_implementation(job["files"], sources))
    written = [change.path for change in changes]
    only = sorted({*written, *(before["results"][test]["file"] for test in named)} - {""})
    for scope in (only, []):
        report = await bench.run(draft, scope)
        target = reports.target(before, report, named=named, written=written, whole=not scope)
        # Changed data or fixtures show only in tests of other files.
        if target["red"] or target["unloaded"] or report["problem"] or not report["named"] or not job["repo"]:
            break
    await bench.announce("Before the change", report)
    if objection := _faulty(job, before, report, target):
        return _Seen(target, objection)
    flaky = await bench.unsteady(draft, target) if job["repo"] else []
    target["red"] = [test for test in target["red"] if test not in flaky]
    target["may_skip"] = any(_SKIP_MARK.search(change.new or b"") for change in changes)
    red = {test: report["results"][test] for test in [*target["red"], *target["unloaded"]]}
    if not red:
        return _Seen(target, _nothing_red(state, report), flaky)
    return _Seen(target, None, flaky, red)


def _faulty(job: Job, before: Report, report: Report, target: Target) -> str | None:
    if report["problem"]:
        return trial.describe({reports.WHOLE_RUN: report["problem"]}, report["output"])
    if broken := reports.broken(before, report):
        return f"These tests fail through a fault of their own:\n{trial.describe(broken, '')}"
    if removed := [test for test in target["retired"] if test in (*job["keep"], *job["must_pass"])]:
        return f"These tests must stay, because they prove other work: {', '.join(removed)}"
    return None


def _nothing_red(state: FixState, report: Report) -> str | None:
    """Only a tester can be asked for more, and work that was proven once needs no new red test."""
    job = state["job"]
    if not job["behaviour"] or state["carried"] or (not report["named"] and report["exit_code"]):
        return None
    if job["repo"] is None:
        return "The tests pass on an empty implementation, so they check nothing."
    if job["tester"]:
        return "No new test fails. Add one that fails now and will pass once the task is done."
    return None


async def _object(state: FixState, context: Context, draft: str, objection: str) -> FixState:
    await context.emit("task", f"The tests were refused. {one_line(objection, 300)}")
    if state["job"]["tester"]:
        return {"draft": draft, "objection": objection}
    return {"failure": f"The tests were refused. {one_line(objection, 600)}"}


async def _freeze(state: FixState, repository: Repository, tests: str, target: Target) -> FixState:
    """The coder's work so far moves onto the new tests."""
    job = state["job"]
    if state["carried"] and not state["drafts"]:
        commit = state["carried"]
    else:
        work = await repository.changes(state["tests"], state["commit"])
        commit = (
            await repository.restore(tests, state["commit"], [each.path for each in work]) if work else tests
        )
    only_tests = not job["behaviour"] and tests != job["base"] and all(map(is_test, job["files"]))
    # Work that may already be enough is tried before a model is paid to look at it.
    ready = tests != state["tests"] and (commit != tests or only_tests)
    update = FixState(tests=tests, draft=tests, commit=commit, target=target, objection=None, drafts=0)
    return update | {"pending": ready or bool(state["carried"]), "by_model": False, "carried": ""}
