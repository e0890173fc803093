"""The nodes of one step."""

import asyncio
import time
from typing import Literal

from langgraph.runtime import Runtime

from doggedly.agents.research import comparing, gathering, reading, small_model
from doggedly.agents.research.prompt_budget import is_small
from doggedly.agents.research.state import Evidence, Result, StepState, StepUpdate
from doggedly.core.context import Context
from doggedly.core.errors import UnusableReply
from doggedly.core.ports.sources import SourceError
from doggedly.core.text import one_line, plural

FIRST_WAIT = 0.5
MAX_WAIT = 120

_TOOLS = {
    "search_docs": gathering.search_docs,
    "web_search": gathering.web_search,
    "fetch_url": gathering.fetch_url,
    "summarize_text": gathering.recall,
    "cross_reference": gathering.recall,
}


async def gather(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """Only a source's own faults are the step's: a pause or a broken environment stops the run."""
    context, step, limit = runtime.context, state["step"], state["request"]["step_timeout"]
    update = StepUpdate(started=state.get("started", time.time()), attempts=state.get("attempts", 0) + 1)
    if state["refusal"]:
        return update | _error(SourceError(state["refusal"]))
    await _say(state, context, "running", f"{step['tool']} {one_line(state['query'])}")
    try:
        async with asyncio.timeout(limit):
            evidence, note = await _TOOLS[step["tool"]](state, context)
    except TimeoutError:
        return update | _error(SourceError(f"it took over {limit:g} seconds (--step-timeout)", passing=True))
    except SourceError as error:
        return update | _error(error)
    return update | {"evidence": await context.services.records.put(evidence), "note": note, "error": ""}


async def read(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """The model has no tools here, so a source can mislead it but cannot make it act."""
    context = runtime.context
    gathered: Evidence = await context.services.records.get(state["evidence"])
    try:
        found, note = await _read(state, gathered, context)
    except UnusableReply as error:
        return _error(SourceError(str(error)))
    key = await context.services.records.put(gathered | found)
    note = "; ".join(filter(None, [state["note"], note]))
    await _say(state, context, "succeeded", note or plural(len(found.get("claims", ())), "checked claim"))
    return {"result": _result(state, "succeeded", note, key)}


async def handle_error(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """Waits and sends the step round again if the fault may pass. Otherwise the step has failed."""
    context, attempts = runtime.context, state["attempts"]
    wait = max(state["retry_after"], min(FIRST_WAIT * 3 ** (attempts - 1), MAX_WAIT))
    if state["passing"] and attempts <= state["request"]["step_retries"] and wait <= MAX_WAIT:
        await _say(state, context, "retrying", f"{state['error']}; trying again in {wait:g} s")
        await asyncio.sleep(wait)
        return {"error": ""}
    await _say(state, context, "failed", f"failed: {state['error']}")
    key = state.get("evidence") or await context.services.records.put({})
    return {"result": _result(state, "failed", state["error"], key)}


async def _read(state: StepState, gathered: Evidence, context: Context) -> tuple[Evidence, str]:
    step, question = state["step"], state["request"]["question"]
    if step["tool"] == "cross_reference":
        return await comparing.compare(context, state["query"] or question, gathered["claims"])
    if not gathered["excerpts"]:
        return {}, ""
    role = "summarizer" if step["tool"] == "summarize_text" else "researcher"
    searched = step["tool"] in ("search_docs", "web_search")
    if await is_small(context, role):
        return await small_model.choose(
            context, role, state["query"] if searched else question, gathered["excerpts"]
        )
    focus = f"{step['description']} ({state['query']})"
    return await reading.read(context, role, question, focus, gathered["excerpts"])


def _error(error: SourceError) -> StepUpdate:
    return {
        "error": one_line(str(error), 1000),
        "passing": error.passing,
        "retry_after": error.retry_after or 0,
    }


def _result(state: StepState, status: Literal["succeeded", "failed"], note: str, evidence: str) -> Result:
    return Result(
        id=state["step"]["id"],
        status=status,
        note=note,
        attempts=state["attempts"],
        started=state["started"],
        ended=time.time(),
        evidence=evidence,
    )


async def _say(state: StepState, context: Context, status: str, message: str) -> None:
    await context.emit("step", message, id=state["step"]["id"], status=status)
