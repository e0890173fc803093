"""The state of `ask`. It outlives an answer, so that a reply carries the conversation on."""

from typing import NotRequired, TypedDict

from doggedly.core.run import Json
from doggedly.loops.act.state import Outcome


class _Notes(TypedDict, total=False):
    notes: list[str]


class AskStart(_Notes):
    question: str
    instructions: str
    kit: Json
    max_steps: int


class AskOutput(_Notes):
    answer: str
    outcome: Outcome
    steps: int
    failure: str
    quotes: NotRequired[list[Json]]
    unverified: NotRequired[list[str]]
    """What the answer quotes, and no document holds."""


class AskUpdate(AskOutput):
    conversation: str
    asked: NotRequired[str]
    """The earlier questions, which an answer may quote."""


class AskState(AskStart, AskUpdate):
    pass
