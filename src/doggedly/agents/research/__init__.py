"""Research: a report in which every claim has a quote that code has found in its source."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from doggedly.agents.research.input import ResearchInput, prepare
from doggedly.core.agent import Agent

if TYPE_CHECKING:
    from langgraph.graph import StateGraph


def _build() -> StateGraph[Any, Any, Any, Any]:
    from doggedly.agents.research.graph import build

    return build()


AGENT = Agent(
    name="research",
    description="A report with checked quotes, from your documents and the web.",
    build=_build,
    input=ResearchInput,
    prepare=prepare,
    present=lambda output: str(output.get("report") or ""),
    needs_model=True,
)
