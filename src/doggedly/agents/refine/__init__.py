"""Draft, critique and revise a text until it meets the user's criteria."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from doggedly.agents.refine import replay
from doggedly.agents.refine.input import RefineInput, prepare
from doggedly.core.agent import Agent

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.refine.graph import build

    return build()


AGENT = Agent(
    name="refine",
    description="Draft, critique and revise a text until it meets your criteria.",
    build=_build,
    input=RefineInput,
    prepare=prepare,
    reads_files=True,
    reply=lambda text: {"feedback": text},
    present=lambda output: str(output.get("text", "")),
    message="text",
    needs_model=True,
    open_inputs=("brief", "criteria", "rounds"),
    replay=replay.start,
)
