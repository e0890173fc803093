"""Turns `interrupt_before` and `interrupt_after`, called gates here, into questions for a person.

LangGraph stops at such a gate without a word, and passes it on any resume. So the gates are taken from it,
and checked before each step of every graph and subgraph: a run that was killed at one has not been approved.
"""

import json
from collections.abc import Collection
from typing import Any

from langgraph.constants import START
from langgraph.pregel._io import read_channels

from doggedly.base.text import clip, digest
from doggedly.runtime.journal import pause, plain
from doggedly.runtime.native.scope import Invocation
from doggedly.runtime.run import Approval
from doggedly.runtime.storage import notes
from doggedly.runtime.storage.approvals import Question

KIND = "gate"
_SHOWN = 8000


class Gates:
    def __init__(self, run: Invocation, loop: Any) -> None:
        self._run, self._loop = run, loop
        self._before, self._after = loop.interrupt_before, loop.interrupt_after
        loop.interrupt_before = loop.interrupt_after = ()

    def check(self) -> None:
        """Pauses the run if the step that is about to start has a gate that nobody has approved."""
        run, loop = self._run, self._loop
        place, coming = loop.checkpoint["id"], [task.name for task in loop.tasks.values()]
        before, after = _among(coming, self._before), None
        if self._after:
            # A checkpoint does not say which nodes led to it, so each step notes that for the next.
            last = (
                loop.prev_checkpoint_config and loop.prev_checkpoint_config["configurable"]["checkpoint_id"]
            )
            after = run.write(lambda sql: notes.get(sql, run.run_id, f"gate:{last}"))
            if gated := _among(coming, self._after):
                run.write(lambda sql: notes.put(sql, run.run_id, f"gate:{place}", gated))
        if (before or after) and not any(
            each.approval.id == _id(place) and each.answer and each.answer.approved for each in run.questions
        ):
            text = f"Run {before}?" if before else f"Go on after {after}?"
            pause(text, _question(place, text, plain(read_channels(loop.channels, loop.stream_keys))))


def _among(nodes: list[str], gated: Collection[str]) -> str:
    hit = [node for node in dict.fromkeys(nodes) if node != START and (gated == "*" or node in gated)]
    return " and ".join(f"`{node}`" for node in hit)


def _question(place: str, text: str, values: Any) -> Question:
    match values:
        case {"messages": [*_, dict(last)]}:
            said = {key: last[key] for key in ("type", "content", "tool_calls") if last.get(key)}
            values = {key: values[key] for key in values if key != "messages"} | {"last message": said}
    detail = clip(json.dumps(values, indent=2, ensure_ascii=False), _SHOWN)
    approval = Approval(id=_id(place), kind=KIND, question=text, detail=detail)
    return Question(approval=approval, checkpoint=place)


def _id(checkpoint: str) -> str:
    return digest([KIND, checkpoint])[:10]
