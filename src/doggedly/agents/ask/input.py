"""What `ask` takes, and what is checked before a run exists."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StringConstraints

from doggedly.core.run import Json
from doggedly.core.settings import Strict
from doggedly.core.validation import AbsolutePath

if TYPE_CHECKING:
    from doggedly.core.context import Context


class AskInput(Strict):
    question: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=400_000)]
    instructions: str = Field("", max_length=100_000)
    tools: list[str] = Field([])
    mcp: list[str] = Field([])
    approve: list[str] = Field([])
    read_only: list[str] = Field([])
    docs: list[AbsolutePath] = Field([], max_length=10_000)
    folder: AbsolutePath = Field(".", validate_default=True)
    max_steps: int = Field(20, ge=1, le=10_000)


async def prepare(given: Json, context: Context) -> Json:
    """Opens the tools and the documents once, so that a mistake in them is found before a run exists."""
    from doggedly.tools.assistant import index_documents, open_toolbox

    start = graph_input(given)
    await open_toolbox(context, start["kit"])
    return start | ({"notes": await index_documents(context, given["docs"])} if given["docs"] else {})


def graph_input(given: Json) -> Json:
    kit = {key: given[key] for key in ("approve", "mcp", "read_only", "tools", "folder")}
    kit |= {"extras": {"docs": given["docs"]}} if given["docs"] else {}
    return {"kit": kit} | {key: given[key] for key in ("question", "instructions", "max_steps")}
