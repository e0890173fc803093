"""The state of `ask`. It outlives an answer, so that a reply carries the conversation on."""

from typing import TypedDict

from doggedly.core.run import Json
from doggedly.loops.act.state import Outcome


class AskStart(TypedDict):
    question: str
    instructions: str
    kit: Json
    max_steps: int


class AskOutput(TypedDict):
    answer: str
    outcome: Outcome
    steps: int
    failure: str


class AskUpdate(AskOutput):
    conversation: str


class AskState(AskStart, AskUpdate):
    pass
