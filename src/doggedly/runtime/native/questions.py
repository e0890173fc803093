"""Replaces LangGraph's `interrupt` in a run, so that an answer reaches only its own question.

LangGraph hands out a node's answers by position, which changes when tools or threads run side by side.
Here a question is known by its task, its tool call and its words.
"""

from dataclasses import replace
from typing import Any, NoReturn

from langgraph import types
from langgraph.errors import GraphInterrupt
from pydantic import BaseModel, TypeAdapter, ValidationError

from doggedly.base.text import digest
from doggedly.base.validation import explain
from doggedly.runtime.idempotency import attempt, checkpoint
from doggedly.runtime.journal import pause
from doggedly.runtime.native import interrupts, volatile
from doggedly.runtime.native.scope import (
    APPROVAL,
    SCOPE_DIGITS,
    Invocation,
    Scope,
    in_task,
    wait_for,
    wrap_in_place,
)
from doggedly.runtime.run import Approval
from doggedly.runtime.storage import approvals, events
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Sql


def install() -> None:
    wrap_in_place(types.interrupt, _interrupt)


def _interrupt(original: Any, value: Any, *, response_schema: Any = None) -> Any:
    if not (scope := in_task()):
        return original(value, response_schema=response_schema)
    run = scope.run
    adapter = (
        None if response_schema is None or isinstance(response_schema, dict) else TypeAdapter(response_schema)
    )
    raised = types.Interrupt(value, response_schema=adapter.json_schema() if adapter else response_schema)
    approval = interrupts.question(raised).approval
    asked = _stored_or_new(scope, approval)
    # The scope's code starts again after each wait, so it gets no answer until it can have them all.
    waiting = [
        each for each in run.questions if not each.answer and _same_scope(each.approval.id, scope.name)
    ]
    if not asked.answer or waiting:
        is_first = not run.count("waiting", scope.name)
        _wait(*(waiting if is_first else waiting[:1]), *([] if asked.answer else [asked]))
    try:
        given = interrupts.resume_value(raised, asked.answer)
        given = adapter.validate_python(given) if adapter else given
    except (interrupts.UnusableAnswer, ValidationError) as error:
        _ask_again(
            run, asked, explain(error, BaseModel) if isinstance(error, ValidationError) else str(error)
        )
    if asked.answer.approved and scope.tool:
        wait_for(scope.tool.approve())
    if asked.answer.approved:
        scope.approved = True
        APPROVAL.set((scope.task, asked.approval.id))
    return given


def _stored_or_new(scope: Scope, approval: Approval) -> Question:
    run, words = scope.run, _words(approval)
    if scope.tool and approval.value is None:
        detail = f"{approval.detail}\n\nAsked by {scope.tool.text}".lstrip()
        approval = replace(approval, detail=detail)
    pattern = volatile.pattern(_words(approval), scope)
    for stored in run.questions:
        id = stored.approval.id
        fits = _same_scope(id, scope.name) and pattern.fullmatch(_words(stored.approval))
        if fits and not run.count("answer", id, attempt()):
            run.used_answers.add(id)
            return stored
    known = {each.approval.id for each in run.questions}
    while (id := scope.name[:SCOPE_DIGITS] + digest([words, run.count(scope.name, words)])[:16]) in known:
        pass
    scope.note_source(id)
    return Question(approval=replace(approval, id=id), checkpoint=checkpoint())


def _same_scope(id: str, other: str) -> bool:
    return id[:SCOPE_DIGITS] == other[:SCOPE_DIGITS]


def _words(approval: Approval) -> str:
    is_start_of_detail = approval.question.endswith("…") and approval.detail.startswith(("{", "["))
    return approval.detail if is_start_of_detail else f"{approval.question}\n{approval.detail}"


def _wait(*questions: Question) -> NoReturn:
    raised = []
    for question in questions:
        try:
            pause(question.approval.question, question)
        except GraphInterrupt as interrupt:
            raised += interrupt.args[0]
    raise GraphInterrupt(raised)


def _ask_again(run: Invocation, question: Question, problem: str) -> NoReturn:
    def forget(sql: Sql) -> None:
        approvals.forget(sql, run.run_id, question.approval.id)
        events.add(sql, run.run_id, "notice", f"That answer cannot be used. {problem}")

    run.write(forget)
    _wait(replace(question, answer=None))


async def report_changed(run: Invocation, waiting: list[Question]) -> None:
    """Says why a person is asked again, where a node came back with another question."""
    known = {each.approval.id for each in run.questions}
    new = [each.approval.id for each in waiting if each.approval.id not in known]
    for old in run.questions:
        id = old.approval.id
        if old.answer and id not in run.used_answers and any(_same_scope(id, each) for each in new):
            await run.services.accounts.notice(
                f"The answer to “{old.approval.question}” was not used, because its node asked something "
                "else when it started again. If a question holds a value that changes, work that out in an "
                "earlier node or in a @task."
            )
