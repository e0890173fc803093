"""A file of tickets as one run, with one budget.

Every row is a task of its own, so a finished row is never redone and a row that waits for a person holds
up no other. Rows fan out in two levels, because LangGraph's cost for one step grows with its tasks.
"""

import asyncio
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, cast

from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from doggedly.base.errors import Failed
from doggedly.base.text import Json, one_line
from doggedly.desk import routes, tables, ticket
from doggedly.desk.desk import PERSON, Desk
from doggedly.desk.state import Batch, Case, Layout, Row, Setup, updated
from doggedly.desk.tables import ticket_of
from doggedly.runtime.context import Context

_CHUNK = 50
# A spent budget pauses every row that starts, so at some point starting more is pointless.
_MAX_WAITING = 200


class BatchState(TypedDict):
    setup: Setup
    batch: Batch


class ChunkState(TypedDict):
    """Rows of one chunk. It repeats little of the batch, because each is stored with its task."""

    setup: Setup
    id: str
    chunk: str
    layout: Layout
    first: int
    count: int
    rows: int
    jobs: int


@dataclass
class _Limits:
    chunks: asyncio.Semaphore
    rows: asyncio.Semaphore
    waiting: list[GraphInterrupt]


async def store(context: Context, given: Json, desk: Desk) -> tuple[Batch, list[str]]:
    """Read a file of tickets into the records. Return the batch, and notes on how the file was read."""
    source, fields = Path(given["batch"]), list(dict.fromkeys([*desk.fields, *desk.trusted.values()]))
    table = await asyncio.to_thread(
        tables.read_table, source, given["column"], sheet=given["sheet"], fields=fields, score=given["score"]
    )
    out = Path(given["out"] or tables.default_path(source, rehearsal=bool(given["draft"] or given["score"])))
    tables.check_writable(out, inputs=[source])
    chunks = [table.rows[first : first + _CHUNK] for first in range(0, len(table.rows), _CHUNK)]
    stored = Batch(
        id=uuid.uuid4().hex,
        header=table.header,
        layout=table.layout,
        known=table.known,
        learn=given["desk"] if given["learn"] else None,
        chunks=[await context.services.records.put(chunk) for chunk in chunks],
        rows=len(table.rows),
        jobs=given["jobs"],
        bom=table.for_excel,
        out=str(out),
    )
    return stored, table.notes


async def cells_of(context: Context, batch: Batch) -> list[list[Any]]:
    return [row["cells"] for chunk in batch["chunks"] for row in await context.services.records.get(chunk)]


async def write(context: Context, batch: Batch, path: Path, first_run: str) -> list[Json]:
    """Writes every row, done or not, and returns the results of those that are done."""
    rows = await cells_of(context, batch)
    found = [await _result(context, batch, first_run, number) for number in range(len(rows))]
    text = await asyncio.to_thread(tables.table_text, path, batch["header"], rows, found, bom=batch["bom"])
    await tables.write_results(context, path, text)
    return [result for result in found if result]


async def file_answer(context: Context, batch: Batch, first_run: str, row: int, text: str) -> None:
    result = await _result(context, batch, first_run, row - 1) or {}
    answered = result | {"reply": text, "answered_by": "staff"}
    await context.services.records.remember(_result_key(batch["id"], context.run_id, row - 1), answered)


async def _result(context: Context, batch: Batch, first_run: str, number: int) -> Json | None:
    """Return a row's result. A fork takes the first run's for a row that was done before the fork."""
    recall = context.services.records.recall
    own: Json | None = await recall(_result_key(batch["id"], context.run_id, number))
    return own or await recall(_result_key(batch["id"], first_run, number))


def _result_key(batch_id: str, run_id: str, row: int) -> str:
    return f"triage:{batch_id}:{run_id}:{row}"


def _each_chunk(state: BatchState) -> list[Send]:
    batch = state["batch"]
    needed = ("id", "layout", "rows", "jobs")
    shared = {"setup": state["setup"], **{key: value for key, value in batch.items() if key in needed}}
    firsts = range(0, batch["rows"], _CHUNK)
    return [
        Send("chunk", shared | {"chunk": chunk, "first": first, "count": min(_CHUNK, batch["rows"] - first)})
        for chunk, first in zip(batch["chunks"], firsts, strict=True)
    ]


def _each_row(state: ChunkState) -> list[Send]:
    return [Send("row", {**state, "first": state["first"] + n, "count": 1}) for n in range(state["count"])]


async def _limits(context: Context, jobs: int) -> _Limits:
    limits = _Limits(asyncio.Semaphore(2 + jobs // _CHUNK), asyncio.Semaphore(jobs), [])
    return await context.services.keep("triage:pace", lambda: nullcontext(limits))


async def _chunk(state: ChunkState, runtime: Runtime[Context]) -> None:
    limits = await _limits(runtime.context, state["jobs"])
    async with limits.chunks:
        if len(limits.waiting) >= _MAX_WAITING:
            raise GraphInterrupt(*limits.waiting[-1].args)
        await ROWS.ainvoke(state, context=runtime.context)


async def _row(state: ChunkState, runtime: Runtime[Context]) -> None:
    number, context = state["first"], runtime.context
    limits = await _limits(context, state["jobs"])
    async with limits.rows:
        row = (await context.services.records.get(state["chunk"]))[number % _CHUNK]
        try:
            result = await _handle(context, state, row)
        except GraphInterrupt as pause:
            limits.waiting.append(pause)
            raise
        await context.services.records.remember(_result_key(state["id"], context.run_id, number), result)
        message = f"Row {number + 1:,} of {state['rows']:,}: {result['route']}. {result['error']}".strip()
        await context.emit("row", message, row=number + 1, rows=state["rows"], route=result["route"])


async def _handle(context: Context, part: ChunkState, row: Row) -> Json:
    """Triage one row. A row that cannot be handled goes to a person, with the reason."""
    case, number = cast(Case, {**part["setup"], **ticket_of(row["cells"], part["layout"])}), part["first"] + 1
    error = row["error"] or ("" if case["ticket"] or case["subject"] else "The ticket is empty.")
    try:
        if not error:
            case = await _triage(context, case, number)
    except Failed as failure:
        error = str(failure)
    if error:
        case |= {"route": PERSON, "priority": "" if case["route_only"] else "normal"}
    await ticket.queue(context, case | {"summary": error or case["summary"]}, number)
    return {key: case.get(key, "") for key in ("route", "reply", "summary", "priority")} | {
        "error": error,
        "would_run": "; ".join(case.get("would_run", ())),
        "sources": "; ".join(dict.fromkeys(quote["source"] for quote in case.get("quotes", ()))),
    }


async def _triage(context: Context, case: Case, number: int) -> Case:
    """The path of a single ticket through the graph, without a checkpoint at each node."""
    if not case.get("handler"):
        case = updated(case, await ticket.route(context, case))
    step = routes.after_route(case)
    about = f"Row {number:,}: "
    if step == "answer":
        # Whoever approves a call of this row is shown its ticket.
        await context.emit(
            "ticket", f"{about}{one_line(case['ticket'])}", about=about, text=ticket.brief(case)
        )
    while step == "answer":
        case = updated(case, await ticket.answer(context, case, about=about))
        step = routes.after_answer(case)
    return updated(case, await ticket.hand_over(context, case)) if step == "hand_over" else case


def _fan_out(state: type[Any], name: str, node: Any, sends: Any) -> Any:
    return (
        StateGraph(state, Context).add_node(name, node).add_conditional_edges(START, sends, [name]).compile()
    )


ROWS = _fan_out(ChunkState, "row", _row, _each_row)
CHUNKS = _fan_out(BatchState, "chunk", _chunk, _each_chunk)
