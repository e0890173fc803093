"""The state of `triage`. It outlives an answer, so that a reply carries the conversation on."""

from typing import Any, NotRequired, TypedDict, cast

from doggedly.base.text import Json

Column = list[Any]
"""A column's index, then the keys that lead into a nested object."""


class Row(TypedDict):
    cells: list[Any]
    error: str


class Layout(TypedDict):
    subject: Column | None
    bodies: list[Column]
    """The first that is not empty in a row holds its text."""
    fields: dict[str, Column]


class Batch(TypedDict):
    id: str
    """Names the rows' results in the records."""
    header: list[str]
    layout: Layout
    known: Column | None
    """The column of known routes."""
    learn: str | None
    """The desk file whose examples the misrouted rows join."""
    chunks: list[str]
    """The records that hold the rows."""
    rows: int
    jobs: int
    bom: bool
    out: str


class Setup(TypedDict):
    desk: str
    """The record that holds the desk."""
    folder: str
    route_only: bool
    draft: bool
    by_meaning: bool
    no_router: bool
    """There is no model, so the ranking decides."""


class Ticket(TypedDict):
    ticket: str
    """The customer's latest message."""
    subject: str
    fields: dict[str, str]


class _Notes(TypedDict, total=False):
    notes: list[str]


class _Staff(TypedDict, total=False):
    staff: str
    """Staff's answer, until it is filed."""


class TriageStart(Setup, Ticket, _Notes, _Staff):
    first_run: str
    """Differs from the run's id in a fork, which must not write over the original's file."""
    reply_file: str | None
    batch: Batch | None
    row: NotRequired[int | None]
    """The row that it answers."""


class TriageOutput(_Notes, total=False):
    route: str
    routed_by: str
    reply: str
    answered_by: str
    summary: str
    """For the person who takes over."""
    priority: str
    """Empty unless it was handed over."""
    quotes: list[Json]
    would_run: list[str]
    """Only in a draft: the calls that were not made."""

    out: str
    rows: int
    routes: dict[str, int]
    errors: int
    handed_over: int
    score: Json
    failure: str


class TriageUpdate(TriageOutput, _Staff, total=False):
    handler: str
    """The route that holds the conversation, even after handing over."""
    conversation: str
    unanswered: str
    """The messages that no route has seen."""
    transcript: str
    """The earlier turns, for a route that takes the conversation over."""
    staff_said: str
    """Staff's answers that no route has seen."""
    succeeded: list[str]
    """The tools that have worked for this ticket."""
    results: str
    """The record of what they returned."""
    tried: list[str]
    """The routes that have passed the latest message on."""
    for_staff: bool
    """`route` is one that hands every ticket over."""
    moving: bool
    """The last of those has chosen `route`, which has yet to see it."""


class Case(Setup, Ticket, TriageUpdate):
    """One ticket as it is worked on: the state of a run, or a row of a batch."""


def updated(case: Case, update: TriageUpdate) -> Case:
    return cast(Case, case | update)


class TriageState(Case, TriageStart):
    pass
