"""What a person does to a run. Each function is one transaction."""

from dataclasses import replace

from doggedly.core.agent import Agent
from doggedly.core.errors import Conflict, DoggedlyError
from doggedly.core.run import ENDED, Answer, Approval, Run
from doggedly.core.text import one_line
from doggedly.engine import config, edits
from doggedly.storage import approvals, events, runs
from doggedly.storage.backend import Sql


def answer(sql: Sql, run_id: str, approval_id: str, given: Answer) -> None:
    """The same answer twice changes nothing."""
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
    events.add(sql, run_id, "answer", edits.record(approval, given), task=question.task)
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
    """The next turn of a run that has ended, or a hint for one that has not."""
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
        raise Conflict(f"`{run_id}` is {run.status}, so it takes no reply now. {_what_is_possible(run)}")
    else:
        raise DoggedlyError(f"`{agent.name}` holds no conversation. {_what_is_possible(run)}")


def _what_is_possible(run: Run) -> str:
    if run.approvals:
        target = f"{run.id} --approval {run.approvals[0].id}"
        return f"Answer its question: doggedly approve {target} --note TEXT, or doggedly reject {target}"
    if run.status == "running":
        return f"Watch it with: doggedly logs {run.id} --follow"
    if run.status not in ENDED:
        return f"Carry on with: doggedly resume {run.id}"
    return f"Go again from a step of its `history`: doggedly fork {run.id} --at STEP --hint TEXT"


def cancel(sql: Sql, run_id: str, note: str) -> None:
    """Its driver, if it has one, sees the status at its next heartbeat and stops."""
    status = runs.lock(sql, run_id).run.status
    if status not in ENDED:
        runs.set_status(sql, run_id, "cancelled", note or "A person cancelled it.")
    elif status != "cancelled":
        raise Conflict(f"`{run_id}` has already ended ({status}), so there is nothing to cancel.")
