"""A run's turns, each with what a person said and what came of it."""

from dataclasses import replace
from typing import Any

from doggedly.base.text import Json
from doggedly.runtime.agent import Agent
from doggedly.runtime.client.receipt import last_answer
from doggedly.runtime.storage import runs, turns
from doggedly.runtime.storage.backend import Sql
from doggedly.runtime.storage.turns import Turn
from doggedly.server.rendering import markdown_tree


def stored_turns(sql: Sql, run_id: str) -> list[Turn]:
    """List a run's turns. A fork shares its parent's up to the one in which it starts."""
    stored = runs.get(sql, run_id)
    run = stored.run
    last = Turn(
        number=stored.turn, input=stored.turn_input, status=run.status, reason=run.reason, output=run.output
    )
    first, *later = own = [*turns.earlier(sql, run_id), last]
    if not (parent := stored.origin.get("parent")):
        return own
    shared = {turn.number: turn for turn in stored_turns(sql, parent)}
    if not first.input and first.number in shared:
        first = replace(first, input=shared[first.number].input)
    return [*(turn for number, turn in shared.items() if number < first.number), first, *later]


def turn_json(turn: Turn, agent: Agent, run_input: Json) -> Json:
    """Describe what a person said and what came of it. An agent that speaks has a Markdown `answer` tree."""
    by_staff = agent.helpdesk is not None and "staff" in turn.input
    main = next(iter(agent.open_inputs or run_input), "")
    said = _first_text(turn.input if turn.number else turn.input.get(main) or run_input.get(main))
    answer = turn.output.get(agent.message) if agent.message else last_answer(turn.output)
    return {
        "number": turn.number,
        "said": said,
        "by_staff": by_staff,
        "status": turn.status,
        "reason": turn.reason,
        "answer": markdown_tree(str(answer)) if answer and not by_staff else None,
        "output": turn.output if agent.message else {},
    }


def _first_text(given: Any) -> str:
    """Return the first text in an input, or the last of a list of messages."""
    if isinstance(given, dict):
        return _first_text(given.get("content")) or next(filter(None, map(_first_text, given.values())), "")
    if isinstance(given, list):
        return _first_text(given[-1]) if given else ""
    return given if isinstance(given, str) else ""
