"""The work on one task. All tasks are sent at once, and each starts when those before it have finished."""

import asyncio
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from doggedly.agents.build import merging
from doggedly.agents.build.state import Assignment, BuildState, Progress
from doggedly.core.context import Context
from doggedly.core.text import one_line
from doggedly.loops.fix.graph import run_fix
from doggedly.loops.fix.state import FixInput, FixTask
from doggedly.loops.fix.task import open_suite

_SECONDS_TO_APPEAR = 2


@dataclass
class _Underway:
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


class _Waiting(TypedDict, total=False):
    assignment: Assignment
    step: str
    job: FixTask | None


async def work(state: Assignment, runtime: Runtime[Context]) -> BuildState:
    """Its result is keyed by the task, so parallel branches cannot collide."""
    name = state["job"]["name"]
    step = runtime.execution_info.checkpoint_id if runtime.execution_info else ""
    context, progress = runtime.context.for_task(name), None
    underway = await _underway(context, step, state.get("jobs", 8))
    underway.present.add(name)
    try:
        job: FixTask | None = state["job"]
        if state.get("after"):
            job = (await _waiting().ainvoke({"assignment": state, "step": step}, context=context))["job"]
        if job:
            underway.started.add(name)
            async with underway.slots:
                progress = await _fix(context, job, state["earlier"])
    finally:
        underway.result(name).set_result(progress)
    return {"progress": {name: progress}} if progress else {}


async def _fix(context: Context, job: FixTask, earlier: Progress) -> Progress:
    result = await run_fix(
        context, await merging.carry_over(context, job, earlier) if earlier else FixInput(job=job)
    )
    if earlier.get("result"):
        result = merging.with_history(result, earlier)
    if result["failure"]:
        await context.emit("task", f"Failed. {one_line(result['failure'], 300)}", state="failed", role="")
        return Progress(stage="failed", base=job["base"], result=result, hints=earlier.get("hints", []))
    if unneeded := result.get("unneeded"):
        await context.emit(
            "task", f"Nothing needs to change. {one_line(unneeded, 300)}", state="unneeded", role=""
        )
    return Progress(stage="unneeded" if unneeded else "to_merge", base=job["base"], result=result)


async def _underway(context: Context, step: str, jobs: int) -> _Underway:
    return await context.services.keep(
        f"tasks {step}", lambda: nullcontext(_Underway(asyncio.Semaphore(jobs)))
    )


@cache
def _waiting() -> Any:
    """A graph of its own, so that a resumed task starts from the commit that it started from before."""
    return StateGraph(_Waiting, Context).add_node("wait", _wait).add_edge(START, "wait").compile()


async def _wait(state: _Waiting, runtime: Runtime[Context]) -> _Waiting:
    """The task, on the work of those before it. None puts it off until they have landed."""
    context, assignment = runtime.context, state["assignment"]
    job, underway = assignment["job"], await _underway(context, state["step"], assignment["jobs"])
    repository = await context.services.repository(job["repo"])
    start = job["base"]
    for name in assignment["after"]:
        progress = await underway.wait_for(name)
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
    if not underway.busy:
        # Nothing would be won by starting now, and finished work lands only when the step ends.
        return {"job": None}
    if job["suite"] and start != job["base"]:
        runner, _ = await open_suite(context, job)
        job = job | {"baseline": await context.services.records.put(await runner.run(start))}
    return {"job": job | {"base": start}}
