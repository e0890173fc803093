"""Route a ticket, and let that route answer it, pass it on or hand it over. A batch does so for each row."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import cast

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.text import Json, clip, without_controls
from doggedly.desk import batch, routes, scoring, tables, ticket
from doggedly.desk.desk import MAX_TICKET, add_corrections
from doggedly.desk.markup import as_text
from doggedly.desk.state import Batch, Setup, TriageOutput, TriageStart, TriageState, TriageUpdate
from doggedly.runtime.context import Context


def build() -> StateGraph[TriageState, Context, TriageStart, TriageOutput]:
    return (
        StateGraph(TriageState, Context, input_schema=TriageStart, output_schema=TriageOutput)
        .add_node("route", route)
        .add_node("answer", answer)
        .add_node("hand_over", hand_over)
        .add_node("file_answer", file_answer)
        .add_node("deliver", deliver)
        .add_node("work_through", work_through)
        .add_node("report", report)
        .add_conditional_edges(
            START, routes.at_start, ["route", "answer", "file_answer", "work_through", "report"]
        )
        .add_conditional_edges("route", routes.after_route, ["answer", "hand_over", "deliver"])
        .add_conditional_edges("answer", routes.after_answer, ["answer", "hand_over", "deliver"])
        .add_conditional_edges("file_answer", routes.after_staff, ["deliver", "report"])
        .add_edge("hand_over", "deliver")
        .add_edge("deliver", END)
        .add_edge("work_through", "report")
        .add_edge("report", END)
    )


async def route(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    update = await ticket.route(runtime.context, state)
    await _log_route(runtime.context, update)
    return update


async def answer(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    update = await ticket.answer(runtime.context, state)
    if update["moving"]:
        await _log_route(runtime.context, update)
    return update


async def hand_over(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    return await ticket.hand_over(runtime.context, state)


async def file_answer(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    """Record staff's answer, which goes out unchanged. No model is called, but the next one is told of it."""
    text = state["staff"]
    if state["batch"]:
        await batch.file_answer(runtime.context, state["batch"], state["first_run"], state["row"] or 0, text)
        return {"staff": ""}
    told = _joined(state.get("staff_said"), f"Staff: {text}")
    answered = TriageUpdate(reply=text, answered_by="staff", summary="", priority="", quotes=[])
    return answered | {"staff": "", "staff_said": told}


async def deliver(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    """Ends a turn. With `route_only` there is no reply, so the file gets the route."""
    if state["reply_file"]:
        text = state["reply"] or state["route"]
        path = _output_path(state["reply_file"], state, runtime.context)
        await tables.write_results(runtime.context, path, without_controls(text) + "\n")
    await ticket.queue(runtime.context, state)
    if state.get("answered_by") == "staff":
        turn = [f"Staff: {state['reply']}"]
    else:
        turn = [f"Customer: {state['ticket']}", state["reply"] and f"Reply: {state['reply']}"]
    update = TriageUpdate(transcript=_joined(state.get("transcript"), *turn))
    return update | {"would_run": state.get("would_run", [])} if state["draft"] else update


async def work_through(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    """Triage every row of a batch. If the run must wait or breaks, the file still gets the finished rows."""
    assert state["batch"]
    for note in state.get("notes", ()):
        await runtime.context.emit("notice", note)
    path = _output_path(state["batch"]["out"], state, runtime.context)
    setup = cast(Setup, {key: value for key, value in state.items() if key in Setup.__annotations__})
    try:
        await batch.CHUNKS.ainvoke({"setup": setup, "batch": state["batch"]}, context=runtime.context)
    except Exception:
        await batch.write(runtime.context, state["batch"], path, state["first_run"])
        raise
    return {}


async def report(state: TriageState, runtime: Runtime[Context]) -> TriageUpdate:
    assert state["batch"]
    path = _output_path(state["batch"]["out"], state, runtime.context)
    done = await batch.write(runtime.context, state["batch"], path, state["first_run"])
    errors = [result["error"] for result in done if result["error"]]
    update = TriageUpdate(
        out=str(path),
        rows=len(done),
        routes=dict(Counter(result["route"] for result in done).most_common()),
        errors=len(errors),
        handed_over=sum(bool(result["priority"]) for result in done),
        failure=_failure(state["batch"]["rows"], len(done), errors),
    )
    if state["draft"]:
        update["would_run"] = [result["would_run"] for result in done if result["would_run"]]
    if state["batch"]["known"]:
        update["score"] = await _score(runtime.context, state, state["batch"], done)
    return update


def _failure(rows: int, done: int, errors: list[str]) -> str:
    if done < rows:
        return f"It was stopped after {done:,} of {rows:,} rows."
    return f"Every row went wrong. The first: {errors[0]}" if len(errors) == rows else ""


async def _score(context: Context, setup: Setup, stored: Batch, done: list[Json]) -> Json:
    assert stored["known"]
    desk, rows = (await ticket.router(context, setup)).desk, await batch.cells_of(context, stored)
    known = [as_text(tables.cell(cells, stored["known"])) for cells in rows]
    found = scoring.score(desk, known, done)
    if stored["learn"]:
        tickets = (tables.ticket_of(cells, stored["layout"]) for cells in rows)
        missed = [
            (f"{each['subject']} {each['ticket']}", right)
            for each, right, result in zip(tickets, map(desk.route_called, known), done, strict=True)
            if right and right != result["route"] and not result["error"]
        ]
        file = await asyncio.to_thread(add_corrections, Path(stored["learn"]), missed)
        found |= {"learned": len(missed), "examples": str(file)}
    return found


async def _log_route(context: Context, update: TriageUpdate) -> None:
    await context.emit("route", f"{update['route']}, by the {update['routed_by']}", route=update["route"])


def _joined(*parts: str | None) -> str:
    return clip("\n\n".join(filter(None, parts)), MAX_TICKET)


def _output_path(file: str, state: TriageState, context: Context) -> Path:
    path = Path(file)
    return path if context.run_id == state["first_run"] else path.with_stem(f"{path.stem}-{context.run_id}")
