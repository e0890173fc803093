"""The nodes of one step."""

import asyncio
import time
from typing import Literal

from langgraph.runtime import Runtime

from doggedly.base.errors import UnusableReply
from doggedly.base.text import one_line, plural
from doggedly.documents.document import SourceError
from doggedly.research import claims, gathering, input, reading, small_model
from doggedly.research.gathering import MAX_WAIT
from doggedly.research.prompt_budget import is_small
from doggedly.research.state import Evidence, Result, StepState, StepUpdate
from doggedly.runtime.context import Context

FIRST_WAIT = 0.5

_TOOLS = {
    "search_docs": gathering.search_docs,
    "web_search": gathering.web_search,
    "read_document": gathering.read_document,
    "fetch_url": gathering.fetch_url,
    "summarize_text": gathering.recall,
    "cross_reference": gathering.recall,
}


async def gather(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """Run the step's tool. A source's error fails the step; a pause or broken environment stops the run."""
    context, step, limit = runtime.context, state["step"], state["request"]["step_timeout"]
    update = StepUpdate(started=state.get("started", time.time()), attempts=state.get("attempts", 0) + 1)
    if state["refusal"]:
        return update | _error(SourceError(state["refusal"]))
    await _log_status(state, context, "running", f"{step['tool']} {one_line(state['query'])}")
    try:
        async with asyncio.timeout(limit):
            evidence, note = await _TOOLS[step["tool"]](state, context)
    except TimeoutError:
        return update | _error(SourceError(f"it took over {limit:g} seconds (--step-timeout)", passing=True))
    except SourceError as error:
        return update | _error(error)
    return update | {"evidence": await context.services.records.put(evidence), "note": note, "error": ""}


async def read(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """Have a model read the passages. It has no tools, so a source can mislead it but cannot make it act."""
    context = runtime.context
    gathered: Evidence = await context.services.records.get(state["evidence"])
    try:
        found, note = await _read(state, gathered, context)
    except UnusableReply as error:
        if not state.get("rounds"):
            return _error(SourceError(str(error)))
        found, note = Evidence(), f"some passages went unread: {error}"
    evidence = gathered | found | {"read": len(gathered["excerpts"])}
    if state.get("rounds"):
        evidence["claims"] = gathered["claims"] + found.get("claims", [])
        evidence["dropped"] = gathered["dropped"] + found.get("dropped", 0)
        evidence["answer"] = found.get("answer") or gathered["answer"]
    key = await context.services.records.put(evidence)
    note = "; ".join(filter(None, [state["note"], note]))
    if evidence.get("read_on") or evidence.get("follow"):
        return {"evidence": key, "note": note}
    await _log_status(
        state, context, "succeeded", note or plural(len(evidence.get("claims", ())), "checked claim")
    )
    return {"result": _result(state, "succeeded", note, key)}


async def read_on(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """Brings what the reader asked for. A link that fails costs the step only that page."""
    context, notes, most = runtime.context, [state["note"]], gathering.MAX_REQUESTS
    evidence: Evidence = await context.services.records.get(state["evidence"])
    await _log_status(state, context, "running", "reading on")
    for hit in evidence.pop("read_on")[:most]:
        evidence["excerpts"] += await gathering.text_around(context, hit, evidence["excerpts"])
    links, evidence["links"] = evidence.get("links", []), []
    for url in list(dict.fromkeys(evidence.pop("follow")))[:most]:
        try:
            async with asyncio.timeout(state["request"]["step_timeout"]):
                page, note = await gathering.fetch_page(url, state["step"]["description"], state, context)
        except (SourceError, TimeoutError) as error:
            page, note = Evidence(excerpts=[], links=[]), str(error) or f"{url}: it took too long"
        evidence["excerpts"] += page["excerpts"]
        evidence["links"] += page["links"]
        notes.append(note)
    seen = {excerpt["source"]["location"] for excerpt in evidence["excerpts"]}
    offered = {link["url"]: link for link in evidence["links"] or links if link["url"] not in seen}
    evidence["links"] = list(offered.values())
    key = await context.services.records.put(evidence)
    return {"evidence": key, "note": "; ".join(filter(None, notes)), "rounds": state.get("rounds", 0) + 1}


async def handle_error(state: StepState, runtime: Runtime[Context]) -> StepUpdate:
    """Waits and sends the step round again if the fault may pass. Otherwise the step has failed."""
    context, attempts = runtime.context, state["attempts"]
    wait = max(state["retry_after"], min(FIRST_WAIT * 3 ** (attempts - 1), MAX_WAIT))
    if state["passing"] and attempts <= state["request"]["step_retries"] and wait <= MAX_WAIT:
        await _log_status(state, context, "retrying", f"{state['error']}; trying again in {wait:g} s")
        await asyncio.sleep(wait)
        return {"error": ""}
    await _log_status(state, context, "failed", f"failed: {state['error']}")
    key = state.get("evidence") or await context.services.records.put({})
    return {"result": _result(state, "failed", state["error"], key)}


async def _read(state: StepState, gathered: Evidence, context: Context) -> tuple[Evidence, str]:
    step, question = state["step"], input.asked(state["request"])
    if step["tool"] == "cross_reference":
        return await claims.compare(context, state["query"] or question, gathered["claims"])
    if not gathered["excerpts"][gathered.get("read", 0) :]:
        return {}, ""
    role = "summarizer" if step["tool"] == "summarize_text" else "researcher"
    searched = step["tool"] in ("search_docs", "web_search")
    if await is_small(context, role):
        return await small_model.choose(
            context, role, state["query"] if searched else question, gathered["excerpts"]
        )
    focus = f"{step['description']} ({state['query']})"
    last = state.get("rounds", 0) >= gathering.MAX_ROUNDS
    known = (await gathering.recall(state, context))[0]["claims"] if role == "researcher" else []
    known += gathered["claims"] if gathered.get("read") else []
    return await reading.read(context, role, question, focus, gathered, known=known, last=last)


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
        query=state["query"],
    )


async def _log_status(state: StepState, context: Context, status: str, message: str) -> None:
    await context.emit("step", message, id=state["step"]["id"], status=status)
