"""The steps of `triage`."""

import asyncio
from collections import Counter
from pathlib import Path

from langgraph.runtime import Runtime

from doggedly.agents.triage import batch, results, ticket
from doggedly.agents.triage.desk import MAX_TICKET
from doggedly.agents.triage.state import Setup, TriageState, TriageUpdate
from doggedly.core.context import Context
from doggedly.core.text import clip


async def route(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    """A reply to a ticket that no route took is routed together with what came before."""
    text = clip("\n\n".join(filter(None, [state.get("unanswered"), state["ticket"]])), MAX_TICKET)
    update = await ticket.route(runtime.context, state, text)
    await runtime.context.emit(
        "route", f"{update['route']}, by the {update['routed_by']}", route=update["route"]
    )
    return {**update, "unanswered": text}


async def answer(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    text, name = state.get("unanswered") or state["ticket"], state.get("handler") or state["route"]
    update = await ticket.answer(runtime.context, state, text, name, head=state.get("conversation"))
    return {**update, "unanswered": ""}


async def hand_over(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    return await ticket.hand_over(runtime.context, state, state["unanswered"])


async def deliver(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    """With `route_only` there is no reply, so the file gets the route."""
    if state["reply_file"]:
        text = state["reply"] or state["route"]
        path = _own(state["reply_file"], state, runtime.context)
        await asyncio.to_thread(results.replace_file, path, text + "\n")
    return {}


async def work_through(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    """When the run must wait or has broken, the file still gets the rows that are done."""
    assert state["batch"]
    path = _own(state["batch"]["out"], state, runtime.context)
    setup = Setup(desk=state["desk"], folder=state["folder"], route_only=state["route_only"])
    try:
        await batch.CHUNKS.ainvoke({"setup": setup, "batch": state["batch"]}, context=runtime.context)
    except Exception:
        await batch.write(runtime.context, state["batch"], path, state["first_run"])
        raise
    return {}


async def report(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    assert state["batch"]
    path = _own(state["batch"]["out"], state, runtime.context)
    done = await batch.write(runtime.context, state["batch"], path, state["first_run"])
    errors = [result["error"] for result in done if result["error"]]
    return {
        "out": str(path),
        "rows": len(done),
        "routes": dict(Counter(result["route"] for result in done).most_common()),
        "errors": len(errors),
        "failure": f"Every row went wrong. The first: {errors[0]}" if len(errors) == len(done) else "",
    }


def _own(file: str, state: TriageState, context: Context) -> Path:
    path = Path(file)
    return path if context.run_id == state["first_run"] else path.with_stem(f"{path.stem}-{context.run_id}")
