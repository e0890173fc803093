"""What one invocation of a graph came to, and how that is stored."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.errors import GraphRecursionError
from langgraph.types import Interrupt

from doggedly.base.disk import DISK_FULL, is_full
from doggedly.base.errors import DoggedlyError, Failed
from doggedly.base.text import Json, one_line, storable
from doggedly.runtime.budget import is_current_limit
from doggedly.runtime.exports import recorded
from doggedly.runtime.journal import PAUSE, plain
from doggedly.runtime.native import interrupts
from doggedly.runtime.run import ENDED, Approval, Status
from doggedly.runtime.storage import approvals, events, runs
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Sql
from doggedly.runtime.storage.runs import StoredRun

_MAX_REASONS = 3
_OUR_MODULES = tuple(f"doggedly.{name}." for name in ("runtime", "models"))


@dataclass(frozen=True, kw_only=True)
class Outcome:
    status: Status
    reason: str | None = None
    output: Json | None = None
    questions: list[Question] = field(default_factory=list)
    trace: str = ""


STOPPED = Outcome(status="interrupted", reason="It was stopped before it had finished.")


def finished(value: Any) -> Outcome:
    output = plain(value)
    if not isinstance(output, dict):
        output = {} if output is None else {"result": output}
    failure = output.pop("failure", None)
    return Outcome(
        status="failed" if failure else "succeeded", reason=str(failure) if failure else None, output=output
    )


def paused(raised: Sequence[Interrupt], gates: Sequence[Question] = ()) -> Outcome:
    reasons = [gate.approval.question for gate in gates]
    questions = {gate.approval.id: gate for gate in gates}
    for interrupt in raised:
        value = interrupt.value
        if isinstance(value, dict) and PAUSE in value:
            reasons.append(value[PAUSE])
            asked = value["question"]
            question = asked and Question(**asked | {"approval": Approval(**asked["approval"])})
        else:
            question = interrupts.question(interrupt)
            reasons.append(question.approval.question)
        if question:
            questions[question.approval.id] = question
    distinct = list(dict.fromkeys(reasons))
    more = f" ({len(distinct) - _MAX_REASONS} more.)" if len(distinct) > _MAX_REASONS else ""
    reason = " ".join(distinct[:_MAX_REASONS]) + more
    return Outcome(status="waiting", reason=reason, questions=list(questions.values()))


def raised(error: BaseException, *, built_in: bool) -> Outcome:
    """Turn an exception into an outcome. A bug of ours only interrupts, so a fixed version can resume."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if is_full(error):
        return Outcome(status="interrupted", reason=DISK_FULL)
    if isinstance(error, Failed):
        return Outcome(status="failed", reason=str(error))
    if isinstance(error, DoggedlyError):
        return Outcome(status="interrupted", reason=str(error))
    if isinstance(error, GraphRecursionError):
        return Outcome(
            status="interrupted", reason="The graph hit its step limit; it may be going in circles."
        )
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    ours = built_in or any(module.startswith(_OUR_MODULES) for module in modules[-1:])
    return Outcome(
        status="interrupted" if ours or isinstance(error, OSError) else "failed",
        reason=f"{type(error).__name__}: {one_line(str(error), 500)} (`doggedly logs --json` has the trace.)",
        trace="".join(traceback.format_exception(error)),
    )


def store(sql: Sql, run_id: str, outcome: Outcome, seconds: float) -> bool:
    """Store an outcome. Return whether to go on at once, as when a question was answered meanwhile."""
    stored = runs.lock(sql, run_id)
    if stored.run.status in ENDED:
        return False
    runs.update(sql, run_id, seconds=seconds)
    if outcome.status == "running" or (
        outcome.status == "waiting" and _store_questions(sql, stored, outcome.questions)
    ):
        return True
    ending: Json = {"status": outcome.status, "reason": outcome.reason and storable(outcome.reason)}
    ending |= {} if outcome.output is None else {"output": outcome.output}
    if recorded.cancelled(stored) and outcome is not STOPPED and outcome.status != "queued":
        ending = {"status": "cancelled", "reason": "The recorded turn was cancelled.", "output": {}}
    elif outcome.trace:
        events.add(sql, run_id, "error", "A node raised an exception.", data={"trace": outcome.trace})
    runs.set_status(sql, run_id, **ending)
    return ending["status"] in ENDED and recorded.next_turn(sql, stored)


def _store_questions(sql: Sql, stored: StoredRun, questions: list[Question]) -> bool:
    run_id, settings = stored.run.id, stored.settings
    was_open = {approval.id for approval in approvals.open_ones(sql, run_id)}
    approvals.withdraw_all_but(sql, run_id, [question.approval.id for question in questions])
    answered = False
    for question in questions:
        approval = question.approval
        if approval.kind == "budget" and approval.id not in was_open and is_current_limit(approval, settings):
            # The limit was raised once and has been lowered again.
            approvals.forget(sql, run_id, approval.id)
        if approvals.add(sql, run_id, question):
            events.add(
                sql, run_id, "question", approval.question, task=question.task, data={"id": approval.id}
            )
            answered |= recorded.answer(sql, stored, question)
        elif approval.id not in was_open:
            answered = True
    return answered
