"""Questions for people, and their answers."""

import json
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass

from doggedly.runtime.run import Answer, Approval
from doggedly.runtime.storage.backend import Sql


@dataclass(frozen=True, kw_only=True)
class Question:
    approval: Approval
    task: str | None = None
    checkpoint: str = ""
    answer: Answer | None = None


def add(sql: Sql, run_id: str, question: Question) -> bool:
    """Store a question. Return False if it was asked before."""
    approval = question.approval
    answer = question.answer and json.dumps(asdict(question.answer))
    body = json.dumps(asdict(approval))
    added = sql.execute(
        "INSERT INTO approvals (run_id, id, asked, checkpoint, kind, task, body, answer) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        (run_id, approval.id, time.time(), question.checkpoint, approval.kind, question.task, body, answer),
    )
    return added.rowcount == 1


def set_answer(sql: Sql, run_id: str, approval_id: str, answer: Answer) -> None:
    query = "UPDATE approvals SET answer = ? WHERE run_id = ? AND id = ? AND answer IS NULL"
    sql.execute(query, (json.dumps(asdict(answer)), run_id, approval_id))


def forget(sql: Sql, run_id: str, approval_id: str) -> None:
    sql.execute("DELETE FROM approvals WHERE run_id = ? AND id = ?", (run_id, approval_id))


def withdraw_all_but(sql: Sql, run_id: str, keep: Collection[str]) -> None:
    for approval in open_ones(sql, run_id):
        if approval.id not in keep:
            forget(sql, run_id, approval.id)


def find(sql: Sql, run_id: str, approval_id: str) -> Question | None:
    return next(iter(_select(sql, "id = ?", run_id, approval_id)), None)


def open_ones(sql: Sql, run_id: str) -> list[Approval]:
    return [question.approval for question in _select(sql, "answer IS NULL", run_id)]


def answered(sql: Sql, run_id: str) -> list[Question]:
    return _select(sql, "answer IS NOT NULL", run_id)


def every(sql: Sql, run_id: str) -> list[Question]:
    return _select(sql, "TRUE", run_id)


def last_asked(sql: Sql, run_id: str) -> float | None:
    query = "SELECT MAX(asked) AS asked FROM approvals WHERE run_id = ?"
    asked: float | None = sql.execute(query, (run_id,)).fetchone()["asked"]
    return asked


def _select(sql: Sql, condition: str, *values: str) -> list[Question]:
    query = f"SELECT * FROM approvals WHERE run_id = ? AND {condition} ORDER BY asked, id"
    return [
        Question(
            approval=Approval(**json.loads(row["body"])),
            task=row["task"],
            checkpoint=row["checkpoint"],
            answer=Answer(**json.loads(row["answer"])) if row["answer"] else None,
        )
        for row in sql.execute(query, values).fetchall()
    ]
