"""What callers send and get. These also make the OpenAPI description."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from doggedly.runtime.run import Budget, Run

Name = Annotated[str, Field(min_length=1, max_length=300)]
Note = Annotated[str, Field(max_length=20_000)]
Count = Annotated[int, Field(ge=0, le=10**12)]
Row = Annotated[int, Field(ge=1, le=10**9)]
Amount = Annotated[float, Field(ge=0, le=10**12)]

FOR_THE_PAGE = {"x-internal": True}
"""Marks a route that only the web page needs. It shows our insides, so it may change in any release."""


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Limits(Body):
    """Each is at most the operator's, which is also its default."""

    calls: Count | None = None
    tokens: Count | None = None
    usd: Amount | None = None
    seconds: Amount | None = None


class Choices(Body):
    model: Name | None = Field(default=None, description="One of the `models` of /api/agents.")
    budget: Limits | None = None

    def limits(self) -> Budget | None:
        return Budget(**self.budget.model_dump()) if self.budget else None


class Submission(Choices):
    agent: Name = Field(examples=["ask"])
    input: dict[str, Any] = Field({}, examples=[{"question": "Why is the sky blue?"}])
    id: Name | None = Field(default=None, description="The same input with the same id gives the same run.")
    yes: bool | None = Field(default=None, description="Approve the plan, and nothing else.")


class Verdict(Body):
    approve: bool
    approval: Name | None = Field(
        default=None, description="The question's id. With it, a repeat is harmless."
    )
    note: Note = ""
    value: Any = Field(default=None, description="Replaces the question's editable value.")


class Message(Body):
    text: str = Field(min_length=1, max_length=400_000)
    staff: bool = Field(
        default=False, description="It is staff's answer to a ticket, not the customer's words."
    )
    row: Row | None = Field(default=None, description="The row of a batch that staff answer.")


class Closing(Body):
    note: Note = ""
    row: Row | None = None


class Correction(Body):
    route: Name


class Learned(BaseModel):
    message: str


class Cancellation(Body):
    note: Note = ""


class Fork(Choices):
    at: Count = Field(description="The first step to do again: a `number` from the run's history.")
    id: Name | None = None
    hint: Note | None = Field(default=None, description="Told to every model from there on.")


class Page(BaseModel):
    runs: list[Run]
    next: str | None = Field(description="Pass it as `before` for the next page.")


class Position(BaseModel):
    path: list[str] = Field(description="The nodes that hold the subgraph, outermost first.")
    nodes: list[str] = Field(description="Those that run next, or are running.")


class Problem(BaseModel):
    detail: str = Field(description="The cause and the fix.")
