"""A run as callers see it."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from doggedly.base.errors import DoggedlyError
from doggedly.base.secrets import masked_input
from doggedly.base.text import Json

Status = Literal["queued", "running", "waiting", "interrupted", "succeeded", "failed", "cancelled"]
ENDED: tuple[Status, ...] = ("succeeded", "failed", "cancelled")
Priority = Literal["low", "normal", "high", "urgent"]
PRIORITIES: tuple[Priority, ...] = ("low", "normal", "high", "urgent")


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What a run may spend before it waits for a person. A limit left out keeps its default."""

    calls: int | None = None
    tokens: int | None = None
    usd: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if limit is not None and not (isinstance(limit, int | float) and 0 <= limit < math.inf):
                raise DoggedlyError(f"The budget's {name} is {limit!r}. Give a number, 0 or more.")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The calls, tokens and dollars spent. `cost_usd` is None when any call's price is unknown."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None


@dataclass(frozen=True, kw_only=True)
class Approval:
    """An open question. `detail` is what to show with it; `value` is what the person may edit."""

    id: str
    question: str
    kind: str = "question"
    detail: str = ""
    value: Any = None
    schema: Json | None = None
    """The JSON Schema that an edited value must fit."""


@dataclass(frozen=True, kw_only=True)
class Handover:
    """A ticket that waits for staff, whatever the status of its run."""

    reason: str
    priority: Priority = "normal"
    ticket: str = ""
    """The customer's words, cut short if they are many."""
    row: int | None = None
    """Its row in a batch, from 1."""
    since: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A person's answer. `value` is their edit of the question's value, or that value unchanged."""

    approved: bool
    note: str = ""
    value: Any = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened in a run. Ids count up from 1."""

    id: int
    time: float
    kind: str
    message: str
    task: str | None = None
    data: Json = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    agent: str
    status: Status
    reason: str | None = None
    output: Json = field(default_factory=dict)
    approvals: list[Approval] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    input: Json = field(default_factory=dict)
    created: float = 0.0
    seconds: float = 0.0
    handed_over: list[Handover] = field(default_factory=list)
    """The tickets that staff have yet to answer or close: the 500 most pressing."""
    accepted: Json | None = None
    """The output of the last turn that succeeded, for as long as no follow-up to it has succeeded."""

    def to_json(self) -> Json:
        return asdict(self) | {"input": masked_input(self.input)}

    def as_accepted(self) -> "Run":
        """Return the run with the result that is on offer, leaving out a follow-up that has not succeeded."""
        if self.accepted is None:
            return self
        return replace(
            self, status="succeeded", reason=None, output=self.accepted, approvals=[], accepted=None
        )


@dataclass(frozen=True, kw_only=True)
class Call:
    """A finished model call."""

    role: str
    task: str | None
    model: str
    prompt: list[Json]
    """The messages sent, in the form of LangChain's `message_to_dict`."""
    tools: list[Json]
    schema: Json | None
    reply: Json
    finish: str
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class Step:
    """A checkpoint: the moment before `nodes` ran. Numbers count up from 1, across subgraphs."""

    number: int
    time: float
    path: list[str]
    """The nodes that hold the subgraph, outermost first."""
    nodes: list[str]
    """Empty when the graph had finished."""
    calls: int
    checkpoint: str
    """The id that this step's `call` events carry."""


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A step with the state before it and the model calls made in it."""

    step: Step
    state: Json
    calls: list[Call]


@dataclass(frozen=True, kw_only=True)
class Spend:
    role: str
    task: str | None
    model: str
    usage: Usage
    state: Literal["finished", "abandoned", "pending"] = "finished"
    """Calls with no reply count against the budget at the most that they could cost. `abandoned` ones timed
    out or broke off. `pending` ones are in flight, or were when the run stopped, and are not in its `usage`.
    """


def branch_of(run_id: str) -> str:
    return f"doggedly/{run_id}"


def limits_of(budget: Budget | None) -> Json:
    """Convert a budget to the `max_` settings."""
    if budget is None:
        return {}
    limits = {"calls": budget.calls, "tokens": budget.tokens, "cost": budget.usd, "time": budget.seconds}
    return {f"max_{name}": value for name, value in limits.items() if value is not None}
