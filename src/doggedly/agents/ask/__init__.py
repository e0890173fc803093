"""Answer a question with the user's tools."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, StringConstraints

from doggedly.base.settings import Strict
from doggedly.base.text import Json, as_lines
from doggedly.base.validation import AbsolutePath
from doggedly.runtime.agent import TOOL_RISKS, Agent, RecordedRun, ReplayStart, lazy_build, risks

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

    from doggedly.runtime.context import Context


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


async def start_replay(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request | {"folder": recorded.folder_for(recorded.request["folder"])}
    found = risks(request, **TOOL_RISKS, docs="read")
    return ReplayStart(request=request, graph_input=graph_input(request), risks=found)


def _present(output: Json) -> str:
    lines = [f'Quoted from {each["source"]}: "{each["quote"]}"' for each in output.get("quotes", ())]
    lines += [f'NOT in the documents: "{quote}"' for quote in output.get("unverified", ())]
    lines += [f"Note: {note}" for note in output.get("notes", ())]
    return "\n\n".join(filter(None, [output.get("answer"), as_lines(lines)]))


def _subgraphs() -> dict[str, StateGraph[Any, Any, Any, Any]]:
    from doggedly.tools.answer import build

    return {"answer": build()}


AGENT = Agent(
    name="ask",
    version=2,
    description="Answer a question with your Python functions, LangChain tools, MCP servers or documents.",
    build=lazy_build("doggedly.agents.ask.graph"),
    input=AskInput,
    prepare=prepare,
    reply=lambda text: {"question": text},
    present=_present,
    message="answer",
    needs_model=True,
    open_inputs=("question", "docs", "instructions", "max_steps"),
    operator_inputs=("tools", "approve"),
    replay=start_replay,
    subgraphs=_subgraphs,
)
