"""The loop's state. Its size is constant: messages live in the records."""

from typing import Literal, NotRequired, TypedDict

from doggedly.core.run import Json

Outcome = Literal["answered", "ended", "capped", "stuck", "refused"]


class _Assignment(TypedDict):
    role: str
    system: str
    prompt: str
    max_steps: int
    """Model calls, not counting summaries."""
    about: NotRequired[str]
    """Put before questions and log lines, when a run holds many loops."""


class ActInput(_Assignment):
    kit: Json
    """What `open_toolbox` is given."""
    conversation: NotRequired[str | None]
    """An earlier loop's conversation, to which `prompt` is added."""
    heard: NotRequired[int]
    """How many of a person's hints the prompt holds. With it, later ones join the conversation."""


class ActOutput(TypedDict, total=False):
    conversation: str
    kit: Json
    outcome: Outcome | None
    """None while the loop goes on."""
    answer: str
    """The model's last words: when capped or stuck, its summing up."""
    ended_by: str | None
    """The tool that ended the loop. `answer` is then its result."""
    arguments: Json
    succeeded: list[str]
    """The tools that have had a call that did not fail."""
    steps: int
    heard: int


class ActUpdate(ActOutput, total=False):
    specs: str
    """The record of the tools as the model sees them. Claude refuses a list that changes on the way."""
    pending: int
    """How many calls of the last reply have no result yet."""
    slipped: bool
    """A call of the last reply failed."""
    crowded: bool
    """The conversation cannot go on as it is."""
    recent: list[str]
    """Fingerprints of the last steps, results included."""


class ActState(_Assignment, ActUpdate):
    pass
