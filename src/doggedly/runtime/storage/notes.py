"""What the engine remembers about a user's graph, beside its checkpoints.

A note is a row of `effects` without a name. So forks inherit it, and no list of effects shows it.
"""

import json
import time
from collections.abc import Collection
from typing import Any

from doggedly.base.text import Json, digest
from doggedly.runtime.storage import effects
from doggedly.runtime.storage.backend import Sql

TOOL = "tool:"
"""Starts the group of each tool call's note."""


def put(sql: Sql, run_id: str, key: str, value: Any, group: str | None = None) -> None:
    sql.execute(
        "INSERT INTO effects (run_id, key, time, name, task, outcome) VALUES (?, ?, ?, '', ?, ?) "
        "ON CONFLICT (run_id, key) DO UPDATE SET outcome = excluded.outcome",
        (run_id, key, time.time(), group, json.dumps(value)),
    )


def get(sql: Sql, run_id: str, key: str) -> Any:
    row = sql.execute("SELECT outcome FROM effects WHERE run_id = ? AND key = ?", (run_id, key)).fetchone()
    return json.loads(row["outcome"]) if row else None


def listed(sql: Sql, run_id: str, group: str) -> dict[str, Json]:
    """The notes of the groups that start with these letters, by key, oldest first."""
    query = "SELECT key, outcome FROM effects WHERE run_id = ? AND name = '' AND task LIKE ? ORDER BY time"
    rows = sql.execute(query, (run_id, f"{group}%")).fetchall()
    return {row["key"]: note for row in rows if (note := json.loads(row["outcome"]))}


def keep_tool_calls(sql: Sql, run_id: str, checkpoints: Collection[str]) -> None:
    """A fork asks its later questions again and may get other answers, so it drops the later calls."""
    for key, note in listed(sql, run_id, TOOL).items():
        if note["checkpoint"] not in checkpoints:
            effects.forget(sql, run_id, key)


def source_key(key: str) -> str:
    """Names the note that says where a model call, a question or an effect came from."""
    return f"source:{key[:10]}"


def unplaced_key(task: str, group: str) -> str:
    """Names the note of a task whose calls have results but no places. It has each known input by number."""
    return digest(["unplaced", task, group])


def place(sql: Sql, run_id: str, group: str, key: str) -> int:
    """The key's number in its group: the next free one, if the key is new."""
    if (number := get(sql, run_id, key)) is None:
        number = effects.count(sql, run_id, "", group)
        put(sql, run_id, key, number, group)
    return int(number)
