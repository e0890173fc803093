"""Converts a graph's `interrupt` into a question for a person, and their answer into its return value.

LangChain's HumanInTheLoopMiddleware has two forms of its own: for all the calls of a reply, and for each.
"""

import json
from dataclasses import dataclass
from typing import Any

from langgraph.types import Interrupt

from doggedly.base.text import Json, one_line
from doggedly.runtime.journal import plain
from doggedly.runtime.json_schema import mistakes
from doggedly.runtime.run import Answer, Approval
from doggedly.runtime.storage.approvals import Question

KIND = "interrupt"


class UnusableAnswer(Exception):
    """The graph would raise on this answer, so the question is asked again."""


@dataclass(frozen=True)
class _Action:
    name: str
    args: Json
    description: str
    allowed: list[str]


def question(interrupt: Interrupt) -> Question:
    value = plain(_sorted_sets(interrupt.value))
    if actions := _actions(value):
        return Question(approval=_about_actions(interrupt.id, actions))
    detail = "" if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    text = value.get("question", one_line(detail)) if isinstance(value, dict) else one_line(detail) or value
    schema = plain(interrupt.response_schema)
    return Question(
        approval=Approval(id=interrupt.id, kind=KIND, question=str(text), detail=detail, schema=schema)
    )


def _sorted_sets(value: Any) -> Any:
    """Sort the sets in a value, whose order varies by process, so that the question's text stays the same."""
    if isinstance(value, dict):
        return {key: _sorted_sets(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_sorted_sets(item) for item in value]
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


def resume_value(interrupt: Interrupt, answer: Answer) -> Any:
    value = plain(interrupt.value)
    given: Any = answer.approved and (answer.note or True if answer.value is None else answer.value)
    if actions := _actions(value):
        decisions = _decisions(actions, answer)
        given = {"decisions": decisions} if "action_requests" in value else decisions[0]
    if interrupt.response_schema and (problem := mistakes(given, plain(interrupt.response_schema))):
        raise UnusableAnswer(f"{problem} Give an answer that fits, as JSON with `approve --file`.")
    return given


def _actions(value: Any) -> list[_Action]:
    match value:
        case {"type": "tool_approval", "name": str(name), "args": dict(args)}:
            return [_Action(name, args, value.get("description", ""), ["approve", "edit", "reject"])]
        case {"action_requests": list(requests), "review_configs": list(configs)}:
            return [
                _Action(each["name"], each["args"], each.get("description", ""), config["allowed_decisions"])
                for each, config in zip(requests, configs, strict=True)
            ]
    return []


def _about_actions(id: str, actions: list[_Action]) -> Approval:
    """Build the question for tool calls. Its editable value is one call's arguments, or a list of them."""
    calls = [f"{each.name}({one_line(json.dumps(each.args, ensure_ascii=False), 160)})" for each in actions]
    details = [
        f"{each.description}\n{json.dumps(each.args, indent=2, ensure_ascii=False)}" for each in actions
    ]
    value: Any = actions[0].args if "edit" in actions[0].allowed else None
    if actions[1:]:
        value = [each.args for each in actions]
        details.append("To refuse only some of the calls, edit the list and put null in their places.")
    question = f"Run {' and '.join(calls)}?"
    return Approval(id=id, kind=KIND, question=question, detail="\n\n".join(details).strip(), value=value)


def _decisions(actions: list[_Action], answer: Answer) -> list[Json]:
    edits = [each.args for each in actions]
    if answer.value is not None:
        edits = answer.value if actions[1:] else [answer.value]
    if not isinstance(edits, list) or len(edits) != len(actions):
        raise UnusableAnswer(f"Give a list with an entry for each of the {len(actions)} calls.")
    return [_decision(action, edit, answer) for action, edit in zip(actions, edits, strict=True)]


def _decision(action: _Action, edit: Any, answer: Answer) -> Json:
    decision: Json = {"type": "approve"}
    if not answer.approved or edit is None:
        decision = {"type": "reject", **({"message": answer.note} if answer.note else {})}
    elif not isinstance(edit, dict):
        raise UnusableAnswer(f"The arguments of {action.name} must be a JSON object.")
    elif edit != action.args or ("approve" not in action.allowed and "edit" in action.allowed):
        decision = {"type": "edit", "edited_action": {"name": action.name, "args": edit}}
    if decision["type"] not in action.allowed and "respond" in action.allowed and answer.note:
        return {"type": "respond", "message": answer.note}
    if decision["type"] not in action.allowed:
        allowed = ", ".join(action.allowed).replace("respond", "respond (give --note)")
        raise UnusableAnswer(f"For {action.name}, the graph allows only: {allowed}.")
    return decision
