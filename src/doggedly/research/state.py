"""What a research run keeps. Texts and findings are in records; state holds their keys."""

import operator
from typing import Annotated, Literal, NotRequired, TypedDict

from doggedly.base.text import Json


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
    name: str
    """Its address, or its path from the user's folder."""
    title: str
    time: float
    sha256: str
    record: str
    """The key of its whole text."""
    paged: bool
    local: bool


class TablePart(TypedDict):
    """A table that a passage has rows of."""

    start: int
    end: int
    header: str
    rows: int


class Link(TypedDict):
    url: str
    label: str


class Excerpt(TypedDict):
    """A passage that a step read."""

    source: Source
    heading: str
    start: int
    text: str
    tables: list[TablePart]
    whole: bool


class Claim(TypedDict):
    text: str
    quote: str
    source: Source
    heading: str
    page: int | None
    around: NotRequired[str]
    """The quote with the words on each side of it."""
    header: NotRequired[str]
    lines: NotRequired[str]
    """For a quote from a table, the header and the whole rows."""
    computed: NotRequired[str]
    """What code worked out from the table whose header is the quote."""


class Evidence(TypedDict, total=False):
    """What one step found, which is stored as a record."""

    excerpts: list[Excerpt]
    urls: list[str]
    claims: list[Claim]
    answer: str
    unanswered: bool
    """The answer is only the best quote, which will do for a later search."""
    dropped: int
    """Claims whose quote is not in the source."""
    disagreements: list[list[str]]
    """Pairs of quotes."""
    links: list[Link]
    read: int
    """How many of the excerpts the reader has seen."""
    read_on: list[Excerpt]
    follow: list[str]
    """What the reader has asked to see next."""


class Verdict(TypedDict):
    """The result of checking one statement of the draft."""

    fault: str
    judged: bool
    """Its meaning has been compared with its quotes', or it is one of them."""
    unverified: bool
    calculations: list[str]


class Part(TypedDict):
    """What the writer made of some claims: all of them, unless they do not fit one request."""

    claims: list[int]
    report: Json
    verdicts: dict[str, Verdict]


class Draft(TypedDict):
    """The unfinished report, which is stored as a record."""

    parts: list[Part]
    notes: list[str]


class Result(TypedDict):
    id: str
    status: Literal["succeeded", "failed", "skipped"]
    note: str
    attempts: int
    started: float
    ended: float
    evidence: str
    query: NotRequired[str]
    """A step that was skipped has none."""


class ResearchStart(TypedDict, total=False):
    request: Json
    follow_up: str


class ResearchOutput(TypedDict, total=False):
    question: str
    follow_ups: list[str]
    title: str
    language: str
    labels: dict[str, str]
    answer: str
    report: str
    body: list[Json]
    claims: list[Json]
    sources: list[Json]
    steps: list[Json]
    disagreements: list[list[int]]
    open_questions: list[str]
    calculations: list[str]
    removed: list[Json]
    unread: list[Json]
    notes: list[str]
    failure: str


class ResearchUpdate(ResearchStart, ResearchOutput, total=False):
    plan: list[Step]
    proposal: list[Step]
    """Steps that are planned and not yet accepted."""
    round: int
    feedback: str
    known: str
    """The key of the request, the plan and the results so far: one copy for a whole wave of steps."""
    results: Annotated[list[Result], operator.add]
    catalog: str
    left_out: str
    draft: str
    """The keys of the list of documents, of the files that were not read, and of the Draft."""
    faults: int
    rewritten: bool
    accepted: str
    """The last report that had an answer, as plain text for the writer of a follow-up."""


class ResearchState(ResearchUpdate):
    pass


class StepRequest(TypedDict):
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
    rounds: int
    """How often it has read on."""
    result: Result


class StepState(StepInput, StepUpdate):
    pass
