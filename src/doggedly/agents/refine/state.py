"""The state of `refine`. Drafts live in the records."""

from typing import Literal, NotRequired, TypedDict

Verdict = Literal["approve", "reject", "failed_check", "unusable"]


class Round(TypedDict):
    verdict: Verdict
    score: int
    notes: str


class RefineStart(TypedDict):
    brief: str
    criteria: str
    allowance: int
    """Rounds for the brief, and again for each reply."""
    check: str | None
    folder: str
    feedback: NotRequired[str]
    """A person's latest reply."""


class RefineOutput(TypedDict, total=False):
    text: str
    accepted: bool
    best_round: int
    rounds: list[Round]
    failure: str


class RefineUpdate(RefineOutput, total=False):
    drafts: list[str]
    """The record of each round's draft. The last may have no verdict yet."""
    remarks: str
    """A person's replies so far, which count as criteria."""
    approved: str
    """The last text that an earlier turn accepted."""


class RefineState(RefineStart, RefineUpdate):
    pass
