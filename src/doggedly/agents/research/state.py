"""What a research run keeps. Texts and findings are in records; state holds their keys."""

import operator
from typing import Annotated, Literal, TypedDict

from doggedly.core.run import Json


class Step(TypedDict):
    id: str
    description: str
    tool: str
    input: str
    depends_on: list[str]
    round: int
    """0 for steps that were planned before any source was read."""


class Source(TypedDict):
    location: str
    title: str
    time: float
    sha256: str
    record: str
    """The key of its whole text."""
    paged: bool
    local: bool


class Excerpt(TypedDict):
    """A passage that a step read."""

    source: Source
    heading: str
    start: int
    text: str


class Claim(TypedDict):
    text: str
    quote: str
    source: Source
    heading: str
    page: int | None


class Evidence(TypedDict, total=False):
    """What one step found: a record."""

    excerpts: list[Excerpt]
    urls: list[str]
    claims: list[Claim]
    answer: str
    dropped: int
    """Claims whose quote is not in the source."""
    disagreements: list[list[str]]
    """Pairs of quotes."""


class Result(TypedDict):
    id: str
    status: Literal["succeeded", "failed", "skipped"]
    note: str
    attempts: int
    started: float
    ended: float
    evidence: str


class ResearchStart(TypedDict):
    request: Json


class ResearchOutput(TypedDict, total=False):
    question: str
    answer: str
    report: str
    body: list[Json]
    claims: list[Json]
    sources: list[Json]
    steps: list[Json]
    disagreements: list[list[int]]
    open_questions: list[str]
    notes: list[str]
    failure: str


class ResearchUpdate(ResearchOutput, total=False):
    plan: list[Step]
    proposal: list[Step]
    """Steps that are planned and not yet accepted."""
    round: int
    feedback: str
    known: str
    """The key of the request, the plan and the results so far: one copy for a whole wave of steps."""
    results: Annotated[list[Result], operator.add]


class ResearchState(ResearchStart, ResearchUpdate):
    pass


class Turn(TypedDict):
    step: Step
    known: str


class StepInput(TypedDict):
    request: Json
    step: Step
    earlier: list[Result]
    """The results that it depends on."""
    query: str
    """Its input, with the earlier steps' answers filled in."""
    refusal: str
    """Why the plan's rules forbid it, if they do."""


class StepUpdate(TypedDict, total=False):
    started: float
    attempts: int
    evidence: str
    note: str
    error: str
    passing: bool
    retry_after: float
    result: Result


class StepState(StepInput, StepUpdate):
    pass
