"""The state of `refine`. Drafts live in the records."""

from typing import Literal, NotRequired, TypedDict

Verdict = Literal["approve", "reject", "failed_check", "unusable"]


class Round(TypedDict):
    draft: str
    verdict: Verdict
    score: int
    notes: str


class RefineInput(TypedDict):
    brief: str
    criteria: str
    allowance: int
    """Rounds for the brief, and again for each reply."""
    check: str | None
    folder: str
    feedback: NotRequired[str]


class RefineOutput(TypedDict):
    text: str
    accepted: bool
    best_round: int
    rounds: list[Round]
    failure: str


class RefineState(RefineInput, RefineOutput):
    draft: str | None
    """The draft that has no verdict yet."""


class RefineUpdate(TypedDict, total=False):
    criteria: str
    feedback: str
    draft: str | None
    text: str
    accepted: bool
    best_round: int
    rounds: list[Round]
    failure: str
