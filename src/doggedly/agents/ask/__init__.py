"""Answer a question with the user's tools."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from doggedly.agents.ask import replay
from doggedly.agents.ask.input import AskInput, prepare
from doggedly.core.agent import Agent
from doggedly.core.run import Json
from doggedly.core.text import as_lines

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.ask.graph import build

    return build()


def _present(output: Json) -> str:
    lines = [f'Quoted from {each["source"]}: "{each["quote"]}"' for each in output.get("quotes", ())]
    lines += [f'NOT in the documents: "{quote}"' for quote in output.get("unverified", ())]
    lines += [f"Note: {note}" for note in output.get("notes", ())]
    return "\n\n".join(filter(None, [output.get("answer"), as_lines(lines)]))


def _subgraphs() -> dict[str, StateGraph[Any, Any, Any, Any]]:
    from doggedly.loops.answer import build

    return {"answer": build()}


AGENT = Agent(
    name="ask",
    description="Answer a question with your Python functions, LangChain tools, MCP servers or documents.",
    build=_build,
    input=AskInput,
    prepare=prepare,
    reply=lambda text: {"question": text},
    present=_present,
    message="answer",
    needs_model=True,
    open_inputs=("question", "docs", "instructions", "max_steps"),
    operator_inputs=("tools", "approve"),
    replay=replay.start,
    subgraphs=_subgraphs,
)
