"""Effects on the outside world, noted before and after they run."""

import json
import math
import time

from doggedly.base.text import Json
from doggedly.runtime.storage.backend import Sql


def begin(sql: Sql, run_id: str, key: str, name: str, task: str | None) -> bool:
    """Record that an effect is starting. Return False if it was begun before."""
    query = (
        "INSERT INTO effects (run_id, key, time, name, task) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    )
    return sql.execute(query, (run_id, key, time.time(), name, task)).rowcount == 1


def finish(sql: Sql, run_id: str, key: str, outcome: Json) -> None:
    query = "UPDATE effects SET outcome = ? WHERE run_id = ? AND key = ?"
    sql.execute(query, (json.dumps(outcome), run_id, key))


def forget(sql: Sql, run_id: str, key: str) -> None:
    sql.execute("DELETE FROM effects WHERE run_id = ? AND key = ?", (run_id, key))


def outcome(sql: Sql, run_id: str, key: str) -> Json | None:
    """Return an effect's `{"result": …}` or `{"error": …}`, or None if it is half done."""
    row = sql.execute("SELECT outcome FROM effects WHERE run_id = ? AND key = ?", (run_id, key)).fetchone()
    return json.loads(row["outcome"]) if row["outcome"] else None


def count(sql: Sql, run_id: str, name: str, task: str | None) -> int:
    query = "SELECT COUNT(*) AS begun FROM effects WHERE run_id = ? AND name = ? AND COALESCE(task, '') = ?"
    return int(sql.execute(query, (run_id, name, task or "")).fetchone()["begun"])


def runs_with_any(sql: Sql, agent: str) -> dict[str, Json]:
    """The inputs of an agent's runs that have begun an effect, by their ids."""
    query = "SELECT id, input, origin FROM runs WHERE agent = ? AND id IN (SELECT run_id FROM effects)"
    rows = sql.execute(query, (agent,)).fetchall()
    return {
        row["id"]: json.loads(row["input"]) for row in rows if "imported" not in json.loads(row["origin"])
    }


def listed(sql: Sql, run_id: str, since: float = 0, until: float = math.inf) -> dict[str, Json]:
    """The effects that were begun between these times, by key, oldest first."""
    rows = sql.execute(
        "SELECT * FROM effects WHERE run_id = ? AND name <> '' ORDER BY time", (run_id,)
    ).fetchall()
    return {
        row["key"]: {
            "task": row["task"],
            "name": row["name"],
            "outcome": json.loads(row["outcome"] or "null"),
        }
        for row in rows
        if since <= row["time"] < until
    }


def inherit(sql: Sql, parent: str, run_id: str) -> None:
    """Copy a run's effects to its fork, which must not repeat one when it reruns the very same step."""
    sql.execute(
        "INSERT INTO effects (run_id, key, time, name, task, outcome) "
        "SELECT ?, key, time, name, task, outcome FROM effects WHERE run_id = ?",
        (run_id, parent),
    )
