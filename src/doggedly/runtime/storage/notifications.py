"""Pending notifications. Each is stored with the change that it reports, and removed once delivered."""

import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass

from doggedly.runtime.run import Run
from doggedly.runtime.storage.backend import Sql


@dataclass(frozen=True, kw_only=True)
class Notification:
    id: str
    body: str
    """The JSON to send: the run as it was then, and `notification_id`."""
    folder: str
    """The working folder of the process that had the news. A command runs there, whoever sends it."""


def add(sql: Sql, run: Run) -> None:
    """Queue a notification of the run's present state. The caller holds the run's lock."""
    name, folder = str(uuid.uuid4()), ""
    with suppress(FileNotFoundError):
        folder = os.getcwd()
    body = json.dumps(run.to_json() | {"notification_id": name})
    sql.execute(
        "INSERT INTO notifications (id, run_id, number, body, folder) "
        "SELECT ?, ?, COALESCE(MAX(number), 0) + 1, ?, ? FROM notifications WHERE run_id = ?",
        (name, run.id, body, json.dumps(folder), run.id),
    )


def oldest(sql: Sql, run_id: str) -> Notification | None:
    query = "SELECT * FROM notifications WHERE run_id = ? ORDER BY number LIMIT 1"
    row = sql.execute(query, (run_id,)).fetchone()
    return Notification(id=row["id"], body=row["body"], folder=json.loads(row["folder"])) if row else None


def remove(sql: Sql, notification: Notification) -> None:
    sql.execute("DELETE FROM notifications WHERE id = ?", (notification.id,))


def owing(sql: Sql) -> list[str]:
    """List the ids of the runs that have pending notifications."""
    return [row["run_id"] for row in sql.execute("SELECT DISTINCT run_id FROM notifications").fetchall()]
