"""The loop's state. Its size is constant: messages live in the records."""

from typing import Literal, NotRequired, TypedDict

from doggedly.core.run import Json

Outcome = Literal["answered", "ended", "capped", "stuck", "refused"]


class ActInput(TypedDict):
    role: str
    system: str
    prompt: str
    kit: Json
    """What `open_toolbox` is given."""
    max_steps: int
    """Model calls, not counting summaries."""
    conversation: NotRequired[str | None]
    """An earlier loop's conversation, to which `prompt` is added."""
    about: NotRequired[str]
    """Put before questions and log lines, when a run holds many loops."""


class ActOutput(TypedDict):
    conversation: str
    kit: Json
    outcome: Outcome
    answer: str
    """The model's last words: when capped or stuck, its summing up."""
    ended_by: str | None
    """The tool that ended the loop. `answer` is then its result."""
    arguments: Json
    steps: int


class ActUpdate(TypedDict, total=False):
    conversation: str
    kit: Json
    outcome: Outcome | None
    answer: str
    ended_by: str | None
    arguments: Json
    steps: int
    specs: str
    pending: int
    slipped: bool
    crowded: bool
    recent: list[str]


class ActState(TypedDict):
    role: str
    system: str
    prompt: str
    kit: Json
    max_steps: int
    about: NotRequired[str]
    conversation: str
    outcome: Outcome | None
    answer: str
    ended_by: str | None
    arguments: Json
    steps: int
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
