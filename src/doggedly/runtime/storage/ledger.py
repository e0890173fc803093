"""The `calls` table, which stores every model call so that none is paid for twice or goes uncounted."""

from __future__ import annotations

import json
import time
import uuid
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from doggedly.base.text import Json
from doggedly.runtime.run import Spend
from doggedly.runtime.storage import runs
from doggedly.runtime.storage.backend import Sql

if TYPE_CHECKING:
    from doggedly.models.model import Finish


@dataclass(frozen=True, kw_only=True)
class Entry:
    key: str
    checkpoint: str
    role: str
    task: str | None
    model: str
    prompt: str
    """The head of the conversation that was sent."""
    shape: str
    """The record that holds the request's tools and schema."""
    reply: Json
    finish: Finish | Literal["pending", "abandoned"]
    """These two have no reply, and hold the most that the call could cost. Totals leave out `pending`."""
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None


def add(sql: Sql, run_id: str, entry: Entry) -> None:
    if _insert(sql, run_id, entry, inherited=False) and entry.finish != "pending":
        tokens = (entry.input_tokens, entry.output_tokens, entry.cached_tokens)
        sql.execute(
            "UPDATE runs SET calls = calls + 1, input_tokens = input_tokens + ?, "
            "output_tokens = output_tokens + ?, cached_tokens = cached_tokens + ?, "
            "cost = cost + ?, unpriced = unpriced + ? WHERE id = ?",
            (*tokens, entry.cost or 0.0, int(entry.cost is None), run_id),
        )


def remove(sql: Sql, run_id: str, key: str) -> None:
    sql.execute("DELETE FROM calls WHERE run_id = ? AND key = ?", (run_id, key))


def abandon(sql: Sql, run_id: str, key: str) -> None:
    """Mark a call's reply as unusable. The call stays counted, and its key is free again."""
    query = "UPDATE calls SET key = ?, finish = 'abandoned' WHERE run_id = ? AND key = ?"
    sql.execute(query, (uuid.uuid4().hex, run_id, key))


def pending(sql: Sql, run_id: str) -> list[Entry]:
    """Calls that are in flight, or were when their process stopped."""
    query = "SELECT * FROM calls WHERE run_id = ? AND finish = 'pending'"
    return [_entry(row) for row in sql.execute(query, (run_id,)).fetchall()]


def inherit(sql: Sql, parent: str, run_id: str, checkpoints: Collection[str]) -> None:
    """Copy to a fork the calls made at these checkpoints, which its parent paid for."""
    for entry in entries(sql, parent):
        if entry.checkpoint in checkpoints:
            _insert(sql, run_id, entry, inherited=True)


def _insert(sql: Sql, run_id: str, entry: Entry, *, inherited: bool) -> bool:
    columns = asdict(entry) | {"reply": json.dumps(entry.reply)}
    columns |= {"run_id": run_id, "time": time.time(), "inherited": int(inherited)}
    marks = ", ".join("?" * len(columns))
    query = f"INSERT INTO calls ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
    return sql.execute(query, list(columns.values())).rowcount == 1


def find(sql: Sql, run_id: str, key: str) -> Entry | None:
    row = sql.execute("SELECT * FROM calls WHERE run_id = ? AND key = ?", (run_id, key)).fetchone()
    return None if row is None else _entry(row)


def entries(sql: Sql, run_id: str, checkpoint: str | None = None) -> list[Entry]:
    where, values = ("AND checkpoint = ?", [checkpoint]) if checkpoint else ("", [])
    query = f"SELECT * FROM calls WHERE run_id = ? AND finish <> 'pending' {where} ORDER BY time"
    return [_entry(row) for row in sql.execute(query, [run_id, *values]).fetchall()]


def last_checkpoint(sql: Sql, run_id: str, *, before: str) -> str:
    """The last step before this one in which a model was called. Checkpoint ids sort by time."""
    query = "SELECT MAX(checkpoint) AS last FROM calls WHERE run_id = ? AND checkpoint < ?"
    return str(sql.execute(query, (run_id, before)).fetchone()["last"] or "")


def tally(sql: Sql, run_id: str, *columns: str) -> Counter[tuple[Any, ...]]:
    """Count the calls that got a reply, grouped by these columns."""
    names, where = ", ".join(columns), "run_id = ? AND finish NOT IN ('pending', 'abandoned')"
    query = f"SELECT {names}, COUNT(*) AS calls FROM calls WHERE {where} GROUP BY {names}"
    rows = sql.execute(query, (run_id,)).fetchall()
    return Counter({tuple(row[name] for name in columns): row["calls"] for row in rows})


def spend(sql: Sql, run_id: str) -> list[Spend]:
    state = "CASE WHEN finish IN ('pending', 'abandoned') THEN finish ELSE 'finished' END"
    rows = sql.execute(
        f"SELECT role, task, model, {state} AS state, COUNT(*) AS calls, COUNT(*) - COUNT(cost) AS unpriced, "
        "SUM(cost) AS cost, SUM(input_tokens) AS input_tokens, SUM(output_tokens) AS output_tokens, "
        "SUM(cached_tokens) AS cached_tokens FROM calls WHERE run_id = ? AND inherited = 0 "
        "GROUP BY role, task, model, state ORDER BY MIN(time)",
        (run_id,),
    ).fetchall()
    return [
        Spend(
            role=row["role"], task=row["task"], model=row["model"], usage=runs.usage(row), state=row["state"]
        )
        for row in rows
    ]


def _entry(row: Any) -> Entry:
    values = {field.name: row[field.name] for field in fields(Entry)}
    return Entry(**values | {"reply": json.loads(row["reply"])})
