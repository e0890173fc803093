"""Works on the tasks in parallel and merges them one at a time, sending back those that conflict.

All tasks are sent at once, and each starts when those before it have finished.
"""

import asyncio
import re
import textwrap
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypedDict, cast

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.encoding import is_binary
from doggedly.base.text import clip, one_line, plural, printable
from doggedly.coding.build import routes
from doggedly.coding.build.state import Assignment, BuildState, PlannedTask, Progress
from doggedly.coding.fix.candidates import report
from doggedly.coding.fix.graph import run_fix
from doggedly.coding.fix.state import FixInput, FixOutput, FixTask
from doggedly.coding.fix.task import evidence_of, judge_task, open_suite
from doggedly.coding.judging import open_session
from doggedly.git.changes import Merge
from doggedly.git.repository import Repository
from doggedly.judge.change import safe_diff
from doggedly.runtime.context import Context
from doggedly.runtime.run import branch_of
from doggedly.testrun.session import tested_otherwise

_CONFLICT_MARKERS = re.compile(rb"^(?:<{7} .*|={7}|>{7} .*)\r?\n", re.MULTILINE)
_MAX_TESTS_LISTED = 20

_SECONDS_TO_APPEAR = 2


async def merge(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Merge the first finished task. The head moves only to a tree on which the whole suite has passed."""
    finished = routes.to_land(state)
    if not finished:
        return {}
    task = finished[0]
    context, progress = runtime.context.for_task(task["id"]), state["progress"][task["id"]]
    repository = await context.services.repository(state["repo"])
    result: FixOutput | None = progress["result"]
    if await repository.tree_id(progress["base"]) != await repository.tree_id(state["head"]):
        result = await _rebase_on_head(context, routes.job(state, task), progress)
    if result is None:
        await context.emit("task", "It clashes with work that was merged first.", state="clashed", role="")
        return {"progress": {task["id"]: progress | {"stage": "to_rework"}}}
    message = commit_message(task, result)
    head = await repository.squash(
        result["commit"], parent=state["head"], message=message, time=state["started"]
    )
    if not state["request"]["approve_result"]:
        await repository.publish(branch_of(context.run_id), head)
    await context.emit("task", f"Done, as commit {head[:10]}.", state="done", role="")
    done = progress | {
        "stage": "done",
        "commit": head,
        "evidence": result["evidence"],
        "turn": state.get("turn"),
    }
    return {
        "tested_by": result.get("suite") or state["tested_by"],
        "released": [*state.get("released", ()), *result.get("released", ())],
        "head": head,
        "report": result["evidence"] and result["evidence"]["report"],
        "progress": {task["id"]: done},
    }


async def _rebase_on_head(context: Context, job: FixTask, progress: Progress) -> FixOutput | None:
    """Merge a task's result onto the present head and test it. Return None if it conflicts or fails there."""
    result = progress["result"]
    repository = await context.services.repository(job["repo"])
    merged = await repository.merge(progress["base"], job["base"], result["commit"])
    if merged.conflicts:
        return None
    session = await open_session(context, job["repo"])
    if await session.failed_check(job["name"], merged.commit, job["checks"], job["environment"]):
        return None
    if result["evidence"] is None:
        return result | {"commit": merged.commit}
    earlier = result["evidence"]
    if suite := result.get("suite"):
        job = job | {"suite": suite, "old_suite": tested_otherwise(job["suite"], suite)}
    released = result.get("released", ())
    verdict = await judge_task(
        context, job, merged.commit, expected=earlier["red_to_green"], released=released, thorough=False
    )
    lost = {note["test"] for note in verdict["broken_promises"]} - set(earlier["retired"])
    if verdict["regressions"] or lost or set(job["keep"]) & set(earlier["retired"]):
        return None
    evidence = await evidence_of(context, verdict)
    assert evidence
    flaky = sorted({*earlier["flaky"], *evidence["flaky"]})
    return result | {
        "commit": merged.commit,
        "evidence": earlier | {"report": evidence["report"], "flaky": flaky},
    }


async def carry_over(context: Context, job: FixTask, progress: Progress) -> FixInput:
    """Build the input for another try: the task's tests and code on the present head, and what happened."""
    result, base = progress["result"], progress["base"]
    hints = progress.get("hints", []) if progress["stage"] == "to_retry" else []
    if hints and (result.get("unneeded") or not result["attempts"] or job.get("only_tests")):
        return FixInput(job=job, hints=hints)
    repository = await context.services.repository(job["repo"])
    tests = await _keeping_both(repository, await repository.merge(base, job["base"], result["tests"]))
    code = await repository.merge(result["tests"], tests, result["commit"])
    conflicts = f" Resolve the conflict markers in {', '.join(code.conflicts)}." if code.conflicts else ""
    if hints:
        facts = f"An earlier try is in your work tree. {result['failure'] or ''}{conflicts}"
    else:
        theirs = clip(await safe_diff(repository, base, job["base"]), 6000)
        facts = (
            "This task passed alone, but other work came first, and it conflicts or fails together "
            f"with that.{conflicts} Keep both working. What the other work changed:\n{theirs}"
        )
    return FixInput(job=job, tests=tests, carried=code.commit, feedback=facts, hints=hints)


async def _keeping_both(repository: Repository, merged: Merge) -> str:
    """Keep both sides of a conflict, as testers mostly append. If that is wrong, the tester is told."""
    if not merged.conflicts:
        return merged.commit
    files = await repository.read(merged.commit, merged.conflicts)
    return await repository.write(
        merged.commit,
        {path: _CONFLICT_MARKERS.sub(b"", data) for path, data in files.items() if not is_binary(data)},
    )


def with_history(result: FixOutput, earlier: Progress) -> FixOutput:
    first, retried = earlier["result"], earlier["stage"] == "to_retry"
    why = (
        "It was tried again, with your hint."
        if retried
        else "It clashed with other work, and was reworked on top of it."
    )
    return (
        cast(FixOutput, report.output(first))
        | result
        | {
            "attempts": [*first["attempts"], *result["attempts"]],
            "authored": first["authored"] or result["authored"],
            "summary": (result["summary"] or first["summary"])
            if retried
            else (first["summary"] or result["summary"]),
            "notes": [
                *first["notes"],
                why,
                *result["notes"],
            ],
        }
    )


def commit_message(task: PlannedTask, result: FixOutput) -> str:
    description = task["description"].strip()
    sentence = re.split(r"(?<=[a-z0-9`)]{2})\.\s|\n", description, maxsplit=1)[0]
    subject = one_line(
        textwrap.shorten(sentence.lstrip("# ").rstrip("."), 72, placeholder="…") or sentence, 72
    )
    paragraphs = [description if description.rstrip(".") != subject else "", result["summary"].strip()]
    parts = [subject, *(_wrapped(clip(paragraph, 2000)) for paragraph in paragraphs if paragraph)]
    if tests := result["evidence"] and result["evidence"]["red_to_green"]:
        more = (
            [f"and {plural(len(tests) - _MAX_TESTS_LISTED, 'other')}"]
            if len(tests) > _MAX_TESTS_LISTED
            else []
        )
        parts.append(
            "\n- ".join(["These tests failed before and pass now:", *tests[:_MAX_TESTS_LISTED], *more])
        )
    return printable("\n\n".join(parts)) + "\n"


def _wrapped(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in text.split("\n")
    )


@dataclass
class _RunningTasks:
    """The tasks of this step in this process. A task that cannot find another here waits for a later step."""

    slots: asyncio.Semaphore
    results: dict[str, asyncio.Future[Progress | None]] = field(default_factory=dict)
    present: set[str] = field(default_factory=set)
    started: set[str] = field(default_factory=set)

    @property
    def busy(self) -> bool:
        return any(not self.result(task).done() for task in self.started)

    def result(self, task: str) -> asyncio.Future[Progress | None]:
        return self.results.setdefault(task, asyncio.get_running_loop().create_future())

    async def wait_for(self, task: str) -> Progress | None:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self.result(task)), _SECONDS_TO_APPEAR)
        return await asyncio.shield(self.result(task)) if task in self.present else None


class _WaitState(TypedDict, total=False):
    assignment: Assignment
    step: str
    job: FixTask | None


async def work(state: Assignment, runtime: Runtime[Context]) -> BuildState:
    """Run the fix loop on one task. The result is keyed by the task, so parallel branches cannot collide."""
    name = state["job"]["name"]
    step = runtime.execution_info.checkpoint_id if runtime.execution_info else ""
    context, progress = runtime.context.for_task(name), None
    running = await _running_tasks(context, step, state["jobs"])
    running.present.add(name)
    try:
        job: FixTask | None = state["job"]
        if state["after"]:
            job = (await _wait_graph().ainvoke({"assignment": state, "step": step}, context=context))["job"]
        if job:
            running.started.add(name)
            async with running.slots:
                progress = await _fix(context, job, state["earlier"])
    finally:
        running.result(name).set_result(progress)
    return {"progress": {name: progress}} if progress else {}


async def _fix(context: Context, job: FixTask, earlier: Progress) -> Progress:
    result = await run_fix(context, await carry_over(context, job, earlier) if earlier else FixInput(job=job))
    if earlier.get("result"):
        result = with_history(result, earlier)
    if result["failure"]:
        await context.emit("task", f"Failed. {one_line(result['failure'], 300)}", state="failed", role="")
        return Progress(stage="failed", base=job["base"], result=result, hints=earlier.get("hints", []))
    if unneeded := result.get("unneeded"):
        await context.emit(
            "task", f"Nothing needs to change. {one_line(unneeded, 300)}", state="unneeded", role=""
        )
    return Progress(stage="unneeded" if unneeded else "to_merge", base=job["base"], result=result)


async def _running_tasks(context: Context, step: str, jobs: int) -> _RunningTasks:
    return await context.services.keep(
        f"tasks {step}", lambda: nullcontext(_RunningTasks(asyncio.Semaphore(jobs)))
    )


@cache
def _wait_graph() -> Any:
    """Compile `_wait` as a subgraph, so that a resumed task starts from the same commit as before."""
    return StateGraph(_WaitState, Context).add_node("wait", _wait).add_edge(START, "wait").compile()


async def _wait(state: _WaitState, runtime: Runtime[Context]) -> _WaitState:
    """Wait for earlier tasks and base the job on their work. A job of None waits until they are merged."""
    context, assignment = runtime.context, state["assignment"]
    job, running = assignment["job"], await _running_tasks(context, state["step"], assignment["jobs"])
    repository = await context.services.repository(job["repo"])
    start = job["base"]
    for name in assignment["after"]:
        progress = await running.wait_for(name)
        if progress is None or (progress["stage"] == "failed" and name in assignment["needs"]):
            return {"job": None}
        if progress["stage"] == "to_merge":
            result = progress["result"]
            merged = await repository.merge(progress["base"], start, result["commit"])
            if merged.conflicts or result.get("suite") or result.get("released"):
                return {"job": None}
            start = merged.commit
            job = job | {
                "keep": [*job["keep"], *(result["evidence"]["red_to_green"] if result["evidence"] else ())]
            }
    if not running.busy:
        # Nothing would be won by starting now, and finished work lands only when the step ends.
        return {"job": None}
    if job["suite"] and start != job["base"]:
        runner, _ = await open_suite(context, job)
        job = job | {"baseline": await context.services.records.put(await runner.run(start))}
    return {"job": job | {"base": start}}
