"""Answer a question with the user's tools."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from doggedly.agents.ask import replay
from doggedly.agents.ask.input import AskInput, prepare
from doggedly.core.agent import Agent

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.ask.graph import build

    return build()


AGENT = Agent(
    name="ask",
    description="Answer a question with your Python functions, LangChain tools or MCP servers.",
    build=_build,
    input=AskInput,
    prepare=prepare,
    reply=lambda text: {"question": text},
    present=lambda output: str(output.get("answer", "")),
    needs_model=True,
    open_inputs=("question", "instructions", "max_steps"),
    operator_inputs=("tools", "approve"),
    replay=replay.start,
)
