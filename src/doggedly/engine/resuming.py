"""Where a stored run goes on from."""

from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START

from doggedly.core.errors import Conflict, StateError
from doggedly.engine import outcome
from doggedly.engine.native import gates
from doggedly.storage import checkpoints
from doggedly.storage.approvals import Question
from doggedly.storage.runs import StoredRun


@dataclass(frozen=True, kw_only=True)
class Position:
    graph: Any
    config: RunnableConfig
    stored: StoredRun

    async def entry(self) -> Any:
        """What to invoke the graph with, or the Outcome of a run that may not go on yet."""
        try:
            latest = await self.graph.checkpointer.aget_tuple(self.config)
        except StateError as error:
            return outcome.raised(error, built_in=False)
        # Sending the input a second time would start it over.
        if latest is None or dict(latest.metadata).get("turn") != self.stored.turn:
            return self.stored.turn_input
        # LangGraph would skip a node that has gone, and everything after it, without a word.
        if gone := set(checkpoints.next_nodes(latest)) - {START, *self.graph.nodes}:
            raise Conflict(
                f"`{self.stored.run.id}` stopped at the node `{min(gone)}`, which the graph no longer has. "
                "Restore the node, or start a new run."
            )
        still_open = [Question(approval=approval) for approval in self.stored.run.approvals]
        if any(question.approval.kind == gates.KIND for question in still_open):
            return outcome.paused((), still_open)
        return None
