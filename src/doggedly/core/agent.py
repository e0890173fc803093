"""A graph, with what the runtime needs to know about it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langgraph.graph import StateGraph
    from pydantic import BaseModel

    from doggedly.core.context import Context
    from doggedly.core.run import Json


@dataclass(frozen=True, kw_only=True)
class Agent:
    """The graph's output is the run's `output`. A non-empty `failure` key in it makes the run `failed`."""

    name: str
    build: Callable[[], StateGraph[Any, Any, Any, Any]]
    """Returns the uncompiled graph."""
    version: int = 1
    """Raise it when node names or state keys change."""
    resumes: tuple[int, ...] = ()
    """Earlier versions whose unfinished runs this graph can carry on. Any other is refused."""
    description: str = ""
    input: type[BaseModel] | None = None
    """Checks the input and fills in defaults, before a run exists."""
    prepare: Callable[[Json, Context], Awaitable[Json]] | None = None
    """Turns the checked input into the graph's, once, before a run exists. May raise DoggedlyError."""
    reply: Callable[[str], Json] | None = None
    """Turns a person's message into the input that continues an ended run."""
    present: Callable[[Json], str] | None = None
    """The run's output as text for a person."""
    needs_model: bool = False
    """Refuse to start without a model, rather than stop at the first call."""
