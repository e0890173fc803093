"""Tickets that a run has handed to staff. Only open ones are kept here: the run's log has the rest."""

import json
from dataclasses import asdict, replace

from doggedly.runtime.run import PRIORITIES, Handover
from doggedly.runtime.storage.backend import Sql

MAX_LISTED = 500
_SINGLE = 0  # the `line` of a ticket that is no row of a batch


def add(sql: Sql, run_id: str, handover: Handover) -> None:
    """Queue a ticket for staff. One that is handed over again keeps its place, and its higher priority."""
    if earlier := find(sql, run_id, handover.row):
        priority = max(earlier.priority, handover.priority, key=PRIORITIES.index)
        handover = replace(handover, priority=priority, since=earlier.since)
    sql.execute(
        "INSERT INTO handovers (run_id, line, priority, since, body) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (run_id, line) DO UPDATE SET priority = excluded.priority, body = excluded.body",
        (
            *(run_id, handover.row or _SINGLE, PRIORITIES.index(handover.priority), handover.since),
            json.dumps(asdict(handover)),
        ),
    )
    sql.execute("UPDATE runs SET handovers = handovers + ? WHERE id = ?", (0 if earlier else 1, run_id))


def remove(sql: Sql, run_id: str, row: int | None) -> None:
    removed = sql.execute("DELETE FROM handovers WHERE run_id = ? AND line = ?", (run_id, row or _SINGLE))
    sql.execute("UPDATE runs SET handovers = handovers - ? WHERE id = ?", (removed.rowcount, run_id))


def find(sql: Sql, run_id: str, row: int | None) -> Handover | None:
    query = "SELECT body FROM handovers WHERE run_id = ? AND line = ?"
    found = sql.execute(query, (run_id, row or _SINGLE)).fetchone()
    return Handover(**json.loads(found["body"])) if found else None


def open_ones(sql: Sql, run_id: str) -> list[Handover]:
    """List a run's open tickets, the most urgent first."""
    query = "SELECT body FROM handovers WHERE run_id = ? ORDER BY priority DESC, line LIMIT ?"
    rows = sql.execute(query, (run_id, MAX_LISTED)).fetchall()
    return [Handover(**json.loads(row["body"])) for row in rows]


def queue(sql: Sql) -> list[str]:
    """The ids of the runs that may need a person: by priority, then the oldest first.

    Running ones are among them, since only their lease tells whether their process has died.
    """
    query = """
        SELECT id, MAX(priority) AS top, MIN(since) AS oldest FROM (
            SELECT run_id AS id, priority, since FROM handovers
            UNION ALL SELECT id, ?, created FROM runs WHERE status IN ('waiting', 'interrupted', 'running')
        ) AS needs GROUP BY id ORDER BY top DESC, oldest, id
    """
    return [row["id"] for row in sql.execute(query, (PRIORITIES.index("normal"),)).fetchall()]
