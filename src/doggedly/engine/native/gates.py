"""`interrupt_before` and `interrupt_after`, as questions.

LangGraph stops at such a gate without a word, and passes it on any resume. So the gates are worked out from
the checkpoint, before each resume too: a run that was killed at one has not been approved.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.types import StateSnapshot

from doggedly.core.run import Approval
from doggedly.core.text import clip, digest
from doggedly.engine.journal import plain
from doggedly.storage.approvals import Question

KIND = "gate"
_SHOWN = 8000


@dataclass(frozen=True, kw_only=True)
class Gates:
    graph: Any
    config: RunnableConfig
    approved: Collection[str]

    async def closed(self, *, just_stopped: bool) -> list[Question]:
        """`just_stopped`: the graph has returned by itself, so a node that is left must be at a gate."""
        state = await self.graph.aget_state(self.config, subgraphs=True)
        return await self._closed_in(self.graph, state, just_stopped)

    async def _closed_in(self, graph: Any, state: StateSnapshot, just_stopped: bool) -> list[Question]:
        own = await self._own_gate(graph, state)
        if own and own.approval.id not in self.approved:
            return [own]
        found = []
        for task in state.tasks:
            if isinstance(task.state, StateSnapshot):
                _, inner = next(graph.get_subgraphs(namespace=task.name))
                found += await self._closed_in(inner, task.state, just_stopped)
            elif just_stopped and task.name in state.next and not task.interrupts and task.result is None:
                # The node calls a graph that LangGraph cannot see into.
                newest = [
                    point.checkpoint["id"]
                    async for point in self.graph.checkpointer.alist(self.config, limit=1)
                ]
                found.append(_question([task.id, newest], f"Go on inside `{task.name}`?", state))
        return found

    async def _own_gate(self, graph: Any, state: StateSnapshot) -> Question | None:
        coming = [task.name for task in state.tasks]
        place = state.config["configurable"].get("checkpoint_id")
        if before := _among(coming, graph.interrupt_before_nodes):
            return _question(place, f"Run {before}?", state)
        if coming and graph.interrupt_after_nodes and state.parent_config:
            done = [task.name for task in (await self.graph.aget_state(state.parent_config)).tasks]
            if after := _among(done, graph.interrupt_after_nodes):
                return _question(place, f"Go on after {after}?", state)
        return None


def _among(nodes: list[str], gated: Collection[str]) -> str:
    hit = [node for node in dict.fromkeys(nodes) if node != START and (gated == "*" or node in gated)]
    return " and ".join(f"`{node}`" for node in hit)


def _question(place: Any, text: str, state: StateSnapshot) -> Question:
    values = plain(state.values)
    match values:
        case {"messages": [*_, dict(last)]}:
            said = {key: last[key] for key in ("type", "content", "tool_calls") if last.get(key)}
            values = {key: values[key] for key in values if key != "messages"} | {"last message": said}
    detail = clip(json.dumps(values, indent=2, ensure_ascii=False), _SHOWN)
    return Question(approval=Approval(id=digest([KIND, place])[:10], kind=KIND, question=text, detail=detail))
