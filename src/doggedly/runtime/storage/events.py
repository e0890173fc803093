"""The `events` table, which holds each run's log."""

import json
import time

from doggedly.base.text import Json, clip, digest, storable
from doggedly.runtime.run import Event
from doggedly.runtime.storage.backend import Sql

_MAX_MESSAGE = 20_000


def add(
    sql: Sql,
    run_id: str,
    kind: str,
    message: str,
    *,
    task: str | None = None,
    data: Json | None = None,
    key: str | None = None,
    at: float | None = None,
) -> bool:
    """Add an event, or return False if one with this `key` is there, as when its node runs again."""
    if key and sql.execute("SELECT 1 FROM events WHERE run_id = ? AND key = ?", (run_id, key)).fetchone():
        return False
    # Counting in the run's row makes writers take turns, so a follower never sees a gap fill in later.
    sql.execute("UPDATE runs SET events = events + 1 WHERE id = ?", (run_id,))
    text = storable(clip(message, _MAX_MESSAGE))
    sql.execute(
        "INSERT INTO events (run_id, id, key, time, kind, message, task, data) "
        "SELECT id, events, ?, ?, ?, ?, ?, ? FROM runs WHERE id = ?",
        (key, at or time.time(), storable(kind), text, task, json.dumps(data or {}), run_id),
    )
    return True


def after(sql: Sql, run_id: str, event_id: int, limit: int) -> list[Event]:
    query = "SELECT * FROM events WHERE run_id = ? AND id > ? ORDER BY id LIMIT ?"
    return [
        Event(
            id=row["id"],
            time=row["time"],
            kind=row["kind"],
            message=row["message"],
            task=row["task"],
            data=json.loads(row["data"]),
        )
        for row in sql.execute(query, (run_id, event_id, limit)).fetchall()
    ]


def hints(sql: Sql, run_id: str) -> list[str]:
    """What a person has said to the run while it worked on its present turn."""
    query = "SELECT message, data FROM events WHERE run_id = ? AND kind = 'reply' ORDER BY id"
    found: list[str] = []
    for row in sql.execute(query, (run_id,)).fetchall():
        found = [*found, row["message"]] if json.loads(row["data"]).get("hint") else []
    return found


def times(sql: Sql, run_id: str, kind: str, starts: tuple[str, ...] = ("",)) -> list[float]:
    """When the events of this kind were added whose messages have one of these starts, newest first."""
    query = "SELECT time, message FROM events WHERE run_id = ? AND kind = ? ORDER BY id DESC"
    rows = sql.execute(query, (run_id, kind)).fetchall()
    return [row["time"] for row in rows if row["message"].startswith(starts)]


def notice(sql: Sql, run_id: str, message: str) -> None:
    """Log a notice, unless the run has logged the same one already."""
    add(sql, run_id, "notice", message, key=digest(message))
