"""A person's edit of a question's value: checked before the question is used up, and told in the log."""

import json
from typing import Any

from doggedly.core.agent import Agent
from doggedly.core.errors import DoggedlyError
from doggedly.core.json_schema import mistakes
from doggedly.core.run import Answer, Approval, Json


def check(agent: Agent, state: Json, approval: Approval, value: Any) -> None:
    """`state` is the graph's, as it waits. What the person left alone is not held against them."""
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
    """The question describes the value that was offered, so after an edit it would mislead."""
    if answer.approved and answer.value != approval.value:
        edited = json.dumps(answer.value, ensure_ascii=False)
        return f"Approved, as edited by a person: {edited} {answer.note}".strip()
    return f"{'Approved' if answer.approved else 'Rejected'}: {approval.question} {answer.note}".strip()
