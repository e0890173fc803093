"""Judging an attempt: the rules, our own test run, and what to do when it is stuck."""

import re
from collections.abc import Sequence
from dataclasses import replace

from langgraph.runtime import Runtime

from doggedly.core.context import Context
from doggedly.core.ports.workspace import Change, Repository
from doggedly.core.text import clip, one_line, plural
from doggedly.loops.fix import attempts, routes, trial
from doggedly.loops.fix.author import PROMPTS, is_small
from doggedly.loops.fix.person import disputed
from doggedly.loops.fix.small_model import agreement
from doggedly.loops.fix.state import FixState
from doggedly.loops.fix.tester import commands
from doggedly.proof import cheat_flags, protection, reports, static

_CONFLICT = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def begin(state: FixState) -> FixState:
    base = state["job"]["base"]
    return FixState(
        tests=base,
        commit=base,
        draft=state.get("tests") or base,
        carried=state.get("carried", ""),
        plan=state.get("plan", ""),
        feedback=state.get("feedback", ""),
        target=reports.no_target(),
        failure=None,
        attempts=[],
        evidence=None,
        authored=False,
        summary="",
        flags=[],
        review=None,
        notes=[],
        drafts=0,
        said="",
        objection=None,
        tester_conversation=None,
        coder_conversation=None,
        pending=False,
        by_model=False,
        symptom="",
        patience=None,
        mend=False,
        dispute=None,
        disputes=0,
        remedies=[],
        diagnosed=0,
        allowed=0,
        hints=[],
    )


async def check(state: FixState, runtime: Runtime[Context]) -> FixState:
    """Decided on the diff, so it does not matter whether a tool or the shell made the change."""
    context, job = runtime.context, state["job"]
    repository = await context.services.repository(job["repo"])
    changes = await repository.changes(state["tests"], state["commit"])
    violations = protection.coder_violations(
        changes, frozen=await _frozen(state, context), command=await commands(repository, job)
    )
    undone = {violation.path for violation in violations}
    commit = (
        await repository.restore(state["commit"], state["tests"], sorted(undone))
        if undone
        else state["commit"]
    )
    state = state | {"commit": commit}
    changes = [change for change in changes if change.path not in undone]
    mend = False
    if refused := [f"{each.path} {each.why}" for each in violations if not each.harmless]:
        problem = ("It changed tests or how they run, and that was undone", "\n".join(refused))
    elif not changes and state["by_model"]:
        problem = ("Nothing was changed", state["feedback"].removeprefix("Nothing was changed:\n"))
    elif found := [*_conflicts(changes), *static.problems(changes, syntax=job["repo"] is None)]:
        carried = "" if state["by_model"] else f"\n\n{state['feedback']}"
        problem = ("Static checks failed", "\n".join(found) + carried)
    elif failing := await _failed_check(state, context, repository):
        problem, mend = (f"`{failing[0]}` failed", clip(failing[1], 4000)), True
    else:
        return {"commit": commit}
    headline = f"{problem[0]}: {one_line(problem[1], 200)}" if changes or refused else f"{problem[0]}."
    update = await attempts.failed(state, context, headline, ":\n".join(problem))
    return update | {"commit": commit, "mend": mend}


async def _frozen(state: FixState, context: Context) -> set[str]:
    job = state["job"]
    repository = await context.services.repository(job["repo"])
    known = (await context.services.records.get(job["baseline"]))["results"] if job["baseline"] else {}
    written = await repository.changes(job["base"], state["tests"])
    return {*(result["file"] for result in known.values()), *(change.path for change in written)} - {""}


def _conflicts(changes: Sequence[Change]) -> list[str]:
    return [
        f"{change.path}: has merge conflict markers"
        for change in changes
        if len(_CONFLICT.findall(change.new or b"")) > len(_CONFLICT.findall(change.old or b""))
    ]


async def _failed_check(state: FixState, context: Context, repository: Repository) -> tuple[str, str] | None:
    job, commit = state["job"], state["commit"]
    if job["checks"] and job["repo"] is None:
        # The coder cannot mend what a linter thinks of the frozen tests.
        commit = await repository.restore(commit, job["base"], sorted(await _frozen(state, context)))
    return await trial.failed_check(
        context, repository, job["name"], commit, job["checks"], job["environment"]
    )


async def run_tests(state: FixState, runtime: Runtime[Context]) -> FixState:
    """Safe to replay: each run is on a clean export. A broken sandbox costs no attempt."""
    context, job = runtime.context, state["job"]
    repository = await context.services.repository(job["repo"])
    update = FixState()
    if same := routes.failed_before(state):
        return await attempts.failed(
            state, context, same["failure"] or "", state["feedback"], score=same["score"]
        )
    if job["suite"]:
        bench, before = await trial.open_bench(context, job)
        bench = replace(bench, patience=state["patience"])
        found = await bench.attempt(job["base"], before, state["target"], state["commit"])
        if found.failures:
            return await _red(state, context, found)
        update["evidence"] = found.evidence
    tests = await repository.read(state["tests"], state["target"]["files"])
    update["flags"] = cheat_flags.scan(await repository.changes(state["tests"], state["commit"]), tests)
    if job["agree"] > 1 and state["by_model"]:
        return update | await agreement.compare(state, context)
    # A small reviewer rejects right fixes, so against a person's own tests it is heard only on a suspicion.
    spared = state["symptom"] and not update["flags"] and await is_small(context, "reviewer")
    return update if job["review"] and not spared else update | attempts.accepted(state)


async def _red(state: FixState, context: Context, found: trial.Finding) -> FixState:
    passed = len(reports.with_status(found.report, "passed"))
    test, why = next(iter(found.failures.items()))
    more = f" (and {len(found.failures) - 1:,} more)" if len(found.failures) > 1 else ""
    carried = "" if state["by_model"] or state["attempts"] else f"\n\n{state['feedback']}"
    return await attempts.failed(
        state,
        context,
        f"{test}: {one_line(why.partition(chr(10))[0], 160)}{more}",
        f"These tests do not pass:\n{trial.describe(found.failures, found.report['output'])}{carried}",
        tests=found.failures,
        score=passed / (passed + len(found.failures)),
    ) | {"mend": not state["by_model"]}


async def diagnose(state: FixState, runtime: Runtime[Context]) -> FixState:
    context, job = runtime.context, state["job"]
    remedy = routes.remedy(state)
    await context.emit("task", f"The same failure again. {_REMEDIES[remedy]}", remedy=remedy)
    update = FixState(remedies=[*state["remedies"], remedy], diagnosed=len(state["attempts"]))
    if remedy == "give_up":
        return update | {"failure": f"It is stuck: {state['attempts'][-1]['failure']}"}
    if remedy == "dispute":
        tests = ", ".join(routes.suspect_tests(state))
        return update | disputed(state, f"Every version of the code fails {tests}, and no other new test.")
    if remedy == "replan":
        history = [attempt["failure"] for attempt in state["attempts"]]
        prompt = PROMPTS("replan", job=job, plan=state["plan"], history=history, feedback=state["feedback"])
        update["plan"] = clip((await context.complete("planner", prompt)).text.strip(), 4000)
    # Work that passes its tests is kept: only the reviewer's notes stand in its way.
    start = state["commit"] if state["attempts"][-1]["score"] == 1 else state["tests"]
    return update | {"commit": start, "coder_conversation": None}


_REMEDIES = {
    "fresh": "The coder starts afresh.",
    "replan": "The planner looks for another way.",
    "dispute": "The tester looks at its tests again.",
    "give_up": "Giving up.",
}


def finish(state: FixState) -> FixState:
    """On failure, `commit` becomes the attempt that came closest."""
    if routes.accepted(state):
        return {"failure": None}
    best = routes.best(state)
    if state["failure"]:
        failure = state["failure"]
    elif state["objection"]:
        failure = f"The tester wrote no usable tests. {one_line(state['objection'], 400)}"
    else:
        last = best if best and routes.sampling(state) else state["attempts"][-1]
        failure = f"Not done after {plural(routes.made(state), 'attempt')}. {last['failure']}"
    return {"failure": failure, "commit": best["commit"] if best else state["commit"], "evidence": None}
