"""The earlier turns of a conversation. The present one is in the run's own row."""

import json
from dataclasses import dataclass

from doggedly.base.text import Json
from doggedly.runtime.run import Status
from doggedly.runtime.storage.backend import Sql


@dataclass(frozen=True, kw_only=True)
class Turn:
    number: int
    input: Json
    """What the graph was given."""
    status: Status
    reason: str | None
    output: Json

    @property
    def unfinished(self) -> bool:
        """Whether it was cancelled or failed before its graph had ended."""
        return self.status != "succeeded" and not self.output


def archive_current(sql: Sql, run_id: str) -> None:
    sql.execute(
        "INSERT INTO turns (run_id, turn, input, status, reason, output) "
        "SELECT id, turn, turn_input, status, reason, output FROM runs WHERE id = ? ON CONFLICT DO NOTHING",
        (run_id,),
    )


def add(sql: Sql, run_id: str, turn: Turn) -> None:
    sql.execute(
        "INSERT INTO turns (run_id, turn, input, status, reason, output) VALUES (?, ?, ?, ?, ?, ?)",
        (run_id, turn.number, json.dumps(turn.input), turn.status, turn.reason, json.dumps(turn.output)),
    )


def last_accepted(sql: Sql, run_id: str) -> Json | None:
    """Return the output of the latest earlier turn that succeeded."""
    query = "SELECT output FROM turns WHERE run_id = ? AND status = 'succeeded' ORDER BY turn DESC LIMIT 1"
    row = sql.execute(query, (run_id,)).fetchone()
    return json.loads(row["output"]) if row else None


def earlier(sql: Sql, run_id: str) -> list[Turn]:
    return [
        Turn(
            number=row["turn"],
            input=json.loads(row["input"]),
            status=row["status"],
            reason=row["reason"],
            output=json.loads(row["output"]),
        )
        for row in sql.execute("SELECT * FROM turns WHERE run_id = ? ORDER BY turn", (run_id,)).fetchall()
    ]
