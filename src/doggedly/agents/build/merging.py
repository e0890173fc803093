"""Bringing finished tasks together, one at a time, and sending back those that clash."""

import re
import textwrap
from typing import cast

from langgraph.runtime import Runtime

from doggedly.agents.build import routes
from doggedly.agents.build.state import BuildState, PlannedTask, Progress
from doggedly.core.context import Context
from doggedly.core.document import is_binary
from doggedly.core.ports.workspace import Merge, Repository
from doggedly.core.run import branch_of
from doggedly.core.text import clip, one_line, plural, printable
from doggedly.judge.baseline import tested_otherwise
from doggedly.judge.checks import failed_check
from doggedly.judge.diffs import safe_diff
from doggedly.loops.fix.candidates import report
from doggedly.loops.fix.state import FixInput, FixOutput, FixTask
from doggedly.loops.fix.task import evidence_of, judge_task

_MARKERS = re.compile(rb"^(?:<{7} .*|={7}|>{7} .*)\r?\n", re.MULTILINE)
_LISTED = 20


async def merge(state: BuildState, runtime: Runtime[Context]) -> BuildState:
    """Takes the first finished task. The head moves only to a tree on which the whole suite has passed."""
    finished = routes.to_land(state)
    if not finished:
        return {}
    task = finished[0]
    context, progress = runtime.context.for_task(task["id"]), state["progress"][task["id"]]
    repository = await context.services.repository(state["repo"])
    result: FixOutput | None = progress["result"]
    if await repository.tree_id(progress["base"]) != await repository.tree_id(state["head"]):
        result = await _on_head(context, routes.job(state, task), progress)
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


async def _on_head(context: Context, job: FixTask, progress: Progress) -> FixOutput | None:
    """The task's result as it is on the present head, or None if it does not hold there."""
    result = progress["result"]
    repository = await context.services.repository(job["repo"])
    merged = await repository.merge(progress["base"], job["base"], result["commit"])
    if merged.conflicts:
        return None
    if await failed_check(context, repository, job["name"], merged.commit, job["checks"], job["environment"]):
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
    """The task's tests and code on the present head, with the facts that its coder needs."""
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
    """Two testers mostly add to the end of one file. If keeping both is wrong, the tester is told."""
    if not merged.conflicts:
        return merged.commit
    files = await repository.read(merged.commit, merged.conflicts)
    return await repository.write(
        merged.commit, {path: _MARKERS.sub(b"", data) for path, data in files.items() if not is_binary(data)}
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
        more = [f"and {plural(len(tests) - _LISTED, 'other')}"] if len(tests) > _LISTED else []
        parts.append("\n- ".join(["These tests failed before and pass now:", *tests[:_LISTED], *more]))
    return printable("\n\n".join(parts)) + "\n"


def _wrapped(text: str) -> str:
    return "\n".join(
        textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in text.split("\n")
    )
