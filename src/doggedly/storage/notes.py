"""What the engine remembers about a user's graph, beside its checkpoints.

A note is a row of `effects` without a name. So forks inherit it, and no list of effects shows it.
"""

import json
import time
from typing import Any

from doggedly.storage import effects
from doggedly.storage.backend import Sql


def put(sql: Sql, run_id: str, key: str, value: Any, group: str | None = None) -> None:
    sql.execute(
        "INSERT INTO effects (run_id, key, time, name, task, outcome) VALUES (?, ?, ?, '', ?, ?) "
        "ON CONFLICT (run_id, key) DO UPDATE SET outcome = excluded.outcome",
        (run_id, key, time.time(), group, json.dumps(value)),
    )


def get(sql: Sql, run_id: str, key: str) -> Any:
    row = sql.execute("SELECT outcome FROM effects WHERE run_id = ? AND key = ?", (run_id, key)).fetchone()
    return json.loads(row["outcome"]) if row else None


def place(sql: Sql, run_id: str, group: str, key: str) -> int:
    """The key's number in its group: the next free one, if the key is new."""
    if (number := get(sql, run_id, key)) is None:
        number = effects.count(sql, run_id, "", group)
        put(sql, run_id, key, number, group)
    return int(number)
