"""Something that a model may call."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

from doggedly.base.text import Json

RESULT_CHARS: ContextVar[int] = ContextVar("result_chars", default=sys.maxsize)
"""The room for the running tool's result. The middle of a longer one is cut out."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    parameters: Json
    """A JSON Schema object."""
    call: Callable[[Json], Awaitable[str]]
    """Checks its own arguments, and raises ToolError for what the model can mend."""
    approve: bool = False
    """A person sees the arguments first."""
    once: bool = False
    """It has effects outside the run, so a replay must not repeat it."""
    ordered: bool = False
    """It changes what other tools see, so it never runs beside another call."""
    ends: bool = False
    """A call that does not raise ends the loop."""
    logs: bool = False
    """A call that succeeds writes its own line to the run's log."""

    def spec(self) -> Json:
        """Describe the tool in the form that every LangChain client binds."""
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


class Toolbox(Protocol):
    """Tools, opened for one step from a `kit`: the JSON in graph state that describes them."""

    @property
    def tools(self) -> Sequence[Tool]: ...

    async def save(self) -> Json:
        """Return the kit after this step's calls, for instance with a new commit."""
