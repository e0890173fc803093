"""The state of `triage`. It outlives an answer, so that a reply carries the conversation on."""

from typing import TypedDict


class Batch(TypedDict):
    id: str
    """Names the rows' results in the records."""
    header: list[str]
    column: int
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


class TriageStart(Setup):
    ticket: str
    first_run: str
    """Differs from the run's id in a fork, which must not write over the original's file."""
    reply_file: str | None
    batch: Batch | None


class TriageOutput(TypedDict, total=False):
    route: str
    routed_by: str
    reply: str
    summary: str
    """For the person who takes over."""

    out: str
    rows: int
    routes: dict[str, int]
    errors: int
    failure: str


class TriageUpdate(TriageOutput, total=False):
    handler: str
    """The route that holds the conversation, even after handing over."""
    conversation: str
    unanswered: str
    """The messages that no route has seen."""


class TriageState(TriageStart, TriageUpdate):
    pass
