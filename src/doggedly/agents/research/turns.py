"""A run's request, and how a follow-up or a person's note adds to it."""

from doggedly.agents.research.state import ResearchState
from doggedly.core.run import Json

VERSION = 2


def is_current(request: Json) -> bool:
    """A run that version 1 began takes no step that was added since, so that it replays as recorded."""
    return bool(request.get("version") == VERSION)


def asked(request: Json) -> str:
    """All that the user has said, for a model."""
    notes = [f"The user's note: {note}" for note in request.get("guidance", ())]
    follow_ups = [f"Follow-up {n}: {text}" for n, text in enumerate(request.get("follow_ups", ()), 1)]
    return "\n".join([request["question"], *notes, *follow_ups])


def latest(request: Json) -> str:
    return str([request["question"], *request.get("follow_ups", ())][-1])


def with_note(request: Json, note: str) -> Json:
    return request | {"guidance": [*request.get("guidance", ()), note]} if note.strip() else request


def followed_up(state: ResearchState) -> Json:
    """Each turn may take as many steps and rounds as the first."""
    request = state["request"]
    each = request.get("each_turn") or {key: request[key] for key in ("max_steps", "rounds")}
    return request | {
        "version": VERSION,
        "follow_ups": [*request.get("follow_ups", ()), state["follow_up"]],
        "each_turn": each,
        "earlier_results": len(state["results"]),
        "max_steps": len(state["plan"]) + each["max_steps"],
        "rounds": state["round"] + bool(state["plan"]) + each["rounds"],
    }
