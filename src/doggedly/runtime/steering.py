"""What a person does to a run, or staff do with a ticket. Each function is one transaction."""

import json
from dataclasses import replace
from typing import Any

from doggedly.base import config
from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.text import Json, one_line
from doggedly.runtime.agent import Agent
from doggedly.runtime.json_schema import mistakes
from doggedly.runtime.run import ENDED, Answer, Approval, Run
from doggedly.runtime.storage import approvals, events, handovers, runs
from doggedly.runtime.storage.backend import Sql


def check(agent: Agent, state: Json, approval: Approval, value: Any) -> None:
    """Validate a person's edit against the waiting graph's `state`. Unchanged keys are not checked."""
    shown = approval.value
    if isinstance(shown, dict) and not isinstance(value, dict):
        raise DoggedlyError("The edited value must be a JSON object, like the one that was shown.")
    same = [key for key in shown if key in value and shown[key] == value[key]] if type(shown) is dict else []
    problem = mistakes(value, approval.schema, skip=same) if approval.schema else ""
    if not problem and agent.check_edit:
        try:
            agent.check_edit(state, approval, value)
        except (DoggedlyError, ValueError) as error:
            problem = str(error)
    if problem:
        raise DoggedlyError(f"The edit cannot be used: {problem} The question is still open.")


def record(approval: Approval, answer: Answer) -> str:
    """Word an answer for the log. After an edit it shows the new value, as the question would mislead."""
    if answer.approved and answer.value != approval.value:
        edited = json.dumps(answer.value, ensure_ascii=False)
        return f"Approved, as edited by a person: {edited} {answer.note}".strip()
    return f"{'Approved' if answer.approved else 'Rejected'}: {approval.question} {answer.note}".strip()


def answer(sql: Sql, run_id: str, approval_id: str, given: Answer) -> None:
    """Store a person's answer and queue the run. The same answer twice changes nothing."""
    stored = runs.lock(sql, run_id)
    question = approvals.find(sql, run_id, approval_id)
    if question is None:
        still_open = ", ".join(approval.id for approval in stored.run.approvals) or "none"
        raise Conflict(f"`{run_id}` has no question `{one_line(approval_id)}`. Open ones: {still_open}.")
    approval = question.approval
    given = replace(given, value=approval.value) if given.value is None else given
    if question.answer == given:
        return
    if question.answer:
        verdict = "approved" if question.answer.approved else "rejected"
        raise Conflict(f"That question was already {verdict}. See `doggedly show {run_id}`.")
    if stored.run.status in ENDED:
        raise Conflict(f"`{run_id}` has ended ({stored.run.status}), so it takes no answers.")
    _check_edit(approval, given)
    approvals.set_answer(sql, run_id, approval_id, given)
    events.add(sql, run_id, "answer", record(approval, given), task=question.task)
    if approval.kind == "gate" and not given.approved:
        runs.set_status(
            sql, run_id, "failed", f"A person said no to: {approval.question} {given.note}".strip()
        )
        return
    if approval.kind == "budget":
        if not given.approved:
            runs.set_status(sql, run_id, "failed", "Its budget was spent, and a larger one was refused.")
            return
        runs.update(sql, run_id, settings=config.replace(stored.settings, given.value).model_dump())
    if stored.run.status == "waiting":
        runs.set_status(sql, run_id, "queued")


def _check_edit(approval: Approval, given: Answer) -> None:
    if approval.kind == "budget" and (
        given.value.keys() != approval.value.keys() or None in given.value.values()
    ):
        raise DoggedlyError(f"Edit only the number in {approval.value}.")


def reply(sql: Sql, run_id: str, agent: Agent, message: str, onto: str | None) -> None:
    """Store a message as the next turn of a run that has ended, or as a hint for one that has not."""
    stored = runs.lock(sql, run_id)
    run = stored.run
    if onto is not None and not (agent.delivers == "branch" and run.status in ENDED):
        raise DoggedlyError("--onto moves the branch of a run that has ended. Leave it out here.")
    if agent.steerable and run.status not in ENDED:
        events.add(sql, run_id, "reply", message, data={"hint": True})
    elif agent.reply and run.status in ENDED and (run.status != "cancelled" or run.accepted is not None):
        approvals.withdraw_all_but(sql, run_id, [])
        turn_input = agent.reply(message) | ({"onto": onto} if agent.delivers == "branch" else {})
        events.add(sql, run_id, "reply", message)
        runs.set_status(sql, run_id, "queued", turn=stored.turn + 1, turn_input=turn_input, output={})
    elif agent.reply:
        raise Conflict(f"`{run_id}` is {run.status}, so it takes no reply now. {_suggest_command(run)}")
    else:
        raise DoggedlyError(f"`{agent.name}` holds no conversation. {_suggest_command(run)}")


def _suggest_command(run: Run) -> str:
    if run.approvals:
        target = f"{run.id} --approval {run.approvals[0].id}"
        return f"Answer its question: doggedly approve {target} --note TEXT, or doggedly reject {target}"
    if run.status == "running":
        return f"Watch it with: doggedly logs {run.id} --follow"
    if run.status not in ENDED:
        return f"Carry on with: doggedly resume {run.id}"
    return f"Go again from a step of its `history`: doggedly fork {run.id} --at STEP --hint TEXT"


def cancel(sql: Sql, run_id: str, note: str) -> None:
    """Cancel a run. Its driver, if it has one, sees the status at its next heartbeat and stops."""
    status = runs.lock(sql, run_id).run.status
    if status not in ENDED:
        runs.set_status(sql, run_id, "cancelled", note or "A person cancelled it.")
    elif status != "cancelled":
        raise Conflict(f"`{run_id}` has already ended ({status}), so there is nothing to cancel.")


def answer_ticket(sql: Sql, run_id: str, turn_input: Json, message: str, row: int | None) -> None:
    """Store staff's answer as a turn of the conversation, so that the model and exports have it."""
    stored = runs.lock(sql, run_id)
    if stored.run.status not in ("succeeded", "failed"):
        raise Conflict(
            f"`{run_id}` is {stored.run.status}, and staff can answer only once it has finished. "
            f"See `doggedly show {run_id}`."
        )
    # Staff may also answer a single ticket that was never handed over.
    if row is not None or stored.run.input.get("batch"):
        _check_open(sql, run_id, row)
    handovers.remove(sql, run_id, row)
    events.add(sql, run_id, "staff", f"{_row_prefix(row)}{message}", data={"row": row})
    runs.set_status(sql, run_id, "queued", turn=stored.turn + 1, turn_input=turn_input, output={})


def close_ticket(sql: Sql, run_id: str, note: str, row: int | None) -> None:
    runs.lock(sql, run_id)
    _check_open(sql, run_id, row)
    handovers.remove(sql, run_id, row)
    message = f"{_row_prefix(row)}Staff closed the ticket without an answer. {note}".strip()
    events.add(sql, run_id, "closed", message, data={"row": row})


def _check_open(sql: Sql, run_id: str, row: int | None) -> None:
    if handovers.find(sql, run_id, row):
        return
    rows = [str(each.row) for each in handovers.open_ones(sql, run_id) if each.row]
    if rows:
        more = ", …" if rows[20:] else ""
        raise DoggedlyError(f"Give --row one of the open rows of `{run_id}`: {', '.join(rows[:20])}{more}.")
    which = f"`{run_id}`" if row is None else f"Row {row} of `{run_id}`"
    raise Conflict(f"{which} is not waiting for staff. Somebody may have answered or closed it.")


def _row_prefix(row: int | None) -> str:
    return f"Row {row:,}: " if row else ""
