"""The runs table. Functions take a transaction, so that callers can make several changes as one."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from doggedly.base.errors import UnknownRun
from doggedly.base.text import Json, digest, one_line, storable
from doggedly.runtime.run import ENDED, Run, Status, Usage
from doggedly.runtime.storage import approvals, events, handovers, notifications, turns
from doggedly.runtime.storage.backend import Sql

_JSON_COLUMNS = ("origin", "input", "settings", "output", "turn_input")
_STANDING = (
    "id, status, origin, events, calls, "
    "(SELECT MAX(id) FROM events WHERE run_id = runs.id AND kind = 'status') AS moved"
)


@dataclass(frozen=True, kw_only=True)
class StoredRun:
    run: Run
    version: int
    origin: Json
    """Where it came from: the `folder` of a module:attribute agent, a fork's `parent` and `hint`,
    and under `imported` the records of an import's `file` and `patches`.
    """
    request: str
    """A digest of what was submitted, to tell a repeat from a clash of ids."""
    settings: Json
    turn: int
    """How many times a person has continued it with `reply`."""
    turn_input: Json

    @property
    def imported(self) -> dict[str, str] | None:
        """The records that an imported run came with, or None for any other run."""
        return self.origin.get("imported")


@dataclass(frozen=True, kw_only=True)
class Standing:
    """How far a run has come, without its large columns."""

    id: str
    status: Status
    origin: Json
    events: int
    moved: int
    """The last event that changed its status."""
    calls: int


def _encode(columns: Json) -> list[Any]:
    return [json.dumps(value) if name in _JSON_COLUMNS else value for name, value in columns.items()]


def create(sql: Sql, **columns: Any) -> bool:
    """Insert a queued run. Return False if the id is taken."""
    columns |= {"status": "queued", "created": time.time()}
    marks = ", ".join("?" * len(columns))
    query = f"INSERT INTO runs ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT DO NOTHING"
    return sql.execute(query, _encode(columns)).rowcount == 1


def update(sql: Sql, run_id: str, **columns: Any) -> None:
    if "turn" in columns:
        turns.archive_current(sql, run_id)
    assignments = ", ".join(f"{name} = ?" for name in columns)
    sql.execute(f"UPDATE runs SET {assignments} WHERE id = ?", [*_encode(columns), run_id])


def set_status(sql: Sql, run_id: str, status: Status, reason: str | None = None, **columns: Any) -> None:
    reason = reason and storable(reason)
    update(sql, run_id, status=status, reason=reason, **columns)
    events.add(sql, run_id, "status", f"{status}: {reason}" if reason else status, data={"status": status})
    notify_if_changed(sql, run_id)


def notify_if_changed(sql: Sql, run_id: str) -> None:
    """Store a notification if the run has stopped with news. Fewer open questions than before are no news."""
    row = _row(sql, run_id, "status, settings")
    if row["status"] in ("queued", "running") or not json.loads(row["settings"]).get("notify"):
        return
    stored = lock(sql, run_id)
    run = stored.run
    news = digest(
        [stored.turn, run.status, approvals.last_asked(sql, run_id) if run.approvals else run.reason]
    )
    query = "UPDATE runs SET announced = ? WHERE id = ? AND announced <> ?"
    if run.status not in ("queued", "running") and sql.execute(query, (news, run_id, news)).rowcount:
        notifications.add(sql, run)


def exists(sql: Sql, run_id: str) -> bool:
    return sql.execute("SELECT 1 FROM runs WHERE id = ?", (run_id,)).fetchone() is not None


def status(sql: Sql, run_id: str) -> Status:
    found: Status = _row(sql, run_id, "status")["status"]
    return found


def get(sql: Sql, run_id: str) -> StoredRun:
    row = _row(sql, run_id, "*")
    return StoredRun(
        run=_run(sql, row),
        version=row["version"],
        origin=json.loads(row["origin"]),
        request=row["request"],
        settings=json.loads(row["settings"]),
        turn=row["turn"],
        turn_input=json.loads(row["turn_input"]),
    )


def lock(sql: Sql, run_id: str) -> StoredRun:
    """Read a run, and keep others from changing it until this transaction ends."""
    sql.execute("UPDATE runs SET turn = turn WHERE id = ?", (storable(run_id),))
    return get(sql, run_id)


def page(sql: Sql, *, statuses: Sequence[str], before: str | None, limit: int) -> list[Run]:
    """List one page of runs, newest first."""
    conditions: list[str] = []
    values: list[Any] = []
    if statuses:
        conditions.append(f"status IN ({', '.join('?' * len(statuses))})")
        values += statuses
    if before is not None:
        conditions.append("(created, id) < (?, ?)")
        values += [_row(sql, before, "created")["created"], before]
    where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
    query = f"SELECT * FROM runs {where} ORDER BY created DESC, id DESC LIMIT ?"
    return [_run(sql, row) for row in sql.execute(query, [*values, limit]).fetchall()]


def counts(sql: Sql) -> dict[str, int]:
    rows = sql.execute("SELECT status, COUNT(*) AS runs FROM runs GROUP BY status").fetchall()
    return {row["status"]: row["runs"] for row in rows}


def totals(sql: Sql) -> Usage:
    """Sum the usage of all runs. The cost leaves out calls whose price is unknown."""
    columns = ("calls", "input_tokens", "output_tokens", "cached_tokens", "cost")
    sums = ", ".join(f"COALESCE(SUM({name}), 0) AS {name}" for name in columns)
    return usage(sql.execute(f"SELECT {sums}, 0 AS unpriced FROM runs").fetchone())


def unfinished(sql: Sql) -> list[Standing]:
    """List the unended runs, oldest first, without those that wait for a person."""
    query = f"SELECT {_STANDING} FROM runs WHERE status IN ('queued', 'running', 'interrupted')"
    return [_standing(row) for row in sql.execute(f"{query} ORDER BY created").fetchall()]


def unended_inputs(sql: Sql) -> list[Json]:
    query = f"SELECT input FROM runs WHERE status NOT IN ({', '.join('?' * len(ENDED))})"
    return [json.loads(row["input"]) for row in sql.execute(query, list(ENDED)).fetchall()]


def standing(sql: Sql, run_id: str) -> Standing:
    return _standing(_row(sql, run_id, _STANDING))


def event_counts(sql: Sql, run_ids: Sequence[str]) -> dict[str, int]:
    query = f"SELECT id, events FROM runs WHERE id IN ({', '.join('?' * len(run_ids))})"
    return {row["id"]: row["events"] for row in sql.execute(query, run_ids).fetchall()}


def _standing(row: Any) -> Standing:
    return Standing(
        id=row["id"],
        status=row["status"],
        origin=json.loads(row["origin"]),
        events=row["events"],
        moved=row["moved"] or 0,
        calls=row["calls"],
    )


def usage(row: Any) -> Usage:
    return Usage(
        calls=int(row["calls"]),
        input_tokens=int(row["input_tokens"]),
        output_tokens=int(row["output_tokens"]),
        cached_tokens=int(row["cached_tokens"]),
        cost_usd=None if row["unpriced"] or not row["calls"] else round(row["cost"], 8),
    )


def _row(sql: Sql, run_id: str, columns: str) -> Any:
    row = sql.execute(f"SELECT {columns} FROM runs WHERE id = ?", (storable(run_id),)).fetchone()
    if row is None:
        raise UnknownRun(f"There is no run `{one_line(storable(run_id))}`. `doggedly runs` lists them.")
    return row


def _run(sql: Sql, row: Any) -> Run:
    return Run(
        id=row["id"],
        agent=row["agent"],
        status=row["status"],
        reason=row["reason"],
        output=json.loads(row["output"]),
        approvals=[] if row["status"] in ENDED else approvals.open_ones(sql, row["id"]),
        usage=usage(row),
        input=json.loads(row["input"]),
        created=row["created"],
        seconds=round(row["seconds"], 3),
        handed_over=handovers.open_ones(sql, row["id"]) if row["handovers"] else [],
        accepted=turns.last_accepted(sql, row["id"])
        if row["turn"] and row["status"] != "succeeded"
        else None,
    )
