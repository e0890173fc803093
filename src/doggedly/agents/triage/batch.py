"""A file of tickets as one run, with one budget.

Every row is a task of its own, so a finished row is never redone and a row that waits for a person holds
up no other. Rows fan out in two levels, because LangGraph's cost for one step grows with its tasks.
"""

import asyncio
import uuid
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from doggedly.agents.triage import results, tables, ticket
from doggedly.agents.triage.desk import MAX_TICKET, PERSON
from doggedly.agents.triage.state import Batch, Setup, TriageUpdate
from doggedly.core.context import Context
from doggedly.core.errors import Failed
from doggedly.core.run import Json
from doggedly.core.text import clip

_CHUNK = 50
# A spent budget pauses every row that starts, so at some point starting more is pointless.
_MAX_WAITING = 200


class Whole(TypedDict):
    setup: Setup
    batch: Batch


class Part(TypedDict):
    """Rows of one chunk. It repeats little of the batch, because each is stored with its task."""

    setup: Setup
    id: str
    chunk: str
    column: int
    first: int
    count: int
    rows: int
    jobs: int


@dataclass
class _Pace:
    chunks: asyncio.Semaphore
    rows: asyncio.Semaphore
    waiting: list[GraphInterrupt]


async def store(context: Context, given: Json) -> Batch:
    source = Path(given["batch"])
    table = await asyncio.to_thread(tables.read_table, source, given["column"])
    out = Path(given["out"] or results.default_path(source))
    results.check_writable(out, inputs=[source])
    chunks = [table.rows[first : first + _CHUNK] for first in range(0, len(table.rows), _CHUNK)]
    return Batch(
        id=uuid.uuid4().hex,
        header=table.header,
        column=table.column,
        chunks=[await context.services.records.put(chunk) for chunk in chunks],
        rows=len(table.rows),
        jobs=given["jobs"],
        bom=table.for_excel,
        out=str(out),
    )


async def write(context: Context, batch: Batch, path: Path, first_run: str) -> list[Json]:
    """Writes every row, done or not, and returns the results of those that are done."""
    records = context.services.records
    rows = [row["cells"] for chunk in batch["chunks"] for row in await records.get(chunk)]
    # A fork has no result of its own for a row that was done before it.
    found = [
        await records.recall(_name(batch["id"], context.run_id, number))
        or await records.recall(_name(batch["id"], first_run, number))
        for number in range(len(rows))
    ]
    await asyncio.to_thread(results.write_table, path, batch["header"], rows, found, bom=batch["bom"])
    return [result for result in found if result]


def _name(batch_id: str, run_id: str, row: int) -> str:
    return f"triage:{batch_id}:{run_id}:{row}"


def _each_chunk(state: Whole) -> list[Send]:
    batch = state["batch"]
    shared = {"setup": state["setup"], **{key: batch[key] for key in ("id", "column", "rows", "jobs")}}
    firsts = range(0, batch["rows"], _CHUNK)
    return [
        Send("chunk", shared | {"chunk": chunk, "first": first, "count": min(_CHUNK, batch["rows"] - first)})
        for chunk, first in zip(batch["chunks"], firsts, strict=True)
    ]


def _each_row(state: Part) -> list[Send]:
    return [Send("row", {**state, "first": state["first"] + n, "count": 1}) for n in range(state["count"])]


async def _pace(context: Context, jobs: int) -> _Pace:
    pace = _Pace(asyncio.Semaphore(2 + jobs // _CHUNK), asyncio.Semaphore(jobs), [])
    return await context.services.keep("triage:pace", lambda: nullcontext(pace))


async def _chunk(state: Part, runtime: Runtime[Context]) -> None:
    pace = await _pace(runtime.context, state["jobs"])
    async with pace.chunks:
        if len(pace.waiting) >= _MAX_WAITING:
            raise GraphInterrupt(*pace.waiting[-1].args)
        await ROWS.ainvoke(state, context=runtime.context)


async def _row(state: Part, runtime: Runtime[Context]) -> None:
    number, context = state["first"], runtime.context
    pace = await _pace(context, state["jobs"])
    async with pace.rows:
        row = (await context.services.records.get(state["chunk"]))[number % _CHUNK]
        try:
            result = await _handle(context, state, row)
        except GraphInterrupt as pause:
            pace.waiting.append(pause)
            raise
        await context.services.records.remember(_name(state["id"], context.run_id, number), result)
        message = f"Row {number + 1:,} of {state['rows']:,}: {result['route']}. {result['error']}".strip()
        await context.emit("row", message, row=number + 1, rows=state["rows"], route=result["route"])


async def _handle(context: Context, part: Part, row: tables.Row) -> Json:
    """A row that cannot be handled goes to a person, with the reason."""
    text = clip(tables.as_text(row["cells"][part["column"]]).strip(), MAX_TICKET)
    error = row["error"] or ("" if text else "The ticket is empty.")
    done: TriageUpdate = {"route": PERSON}
    try:
        if not error:
            done = await _triage(context, part["setup"], text, part["first"] + 1)
    except Failed as failure:
        error = str(failure)
    return {key: done.get(key, "") for key in ("route", "reply", "summary")} | {"error": error}


async def _triage(context: Context, setup: Setup, text: str, number: int) -> TriageUpdate:
    done = await ticket.route(context, setup, text)
    if setup["route_only"]:
        return done
    if done["route"] == PERSON:
        return {**done, **await ticket.hand_over(context, setup, text)}
    return await ticket.answer(context, setup, text, done["route"], about=f"Row {number:,}: ")


def _fan_out(state: type[Any], name: str, node: Any, sends: Any) -> Any:
    return (
        StateGraph(state, Context).add_node(name, node).add_conditional_edges(START, sends, [name]).compile()
    )


ROWS = _fan_out(Part, "row", _row, _each_row)
CHUNKS = _fan_out(Whole, "chunk", _chunk, _each_chunk)
