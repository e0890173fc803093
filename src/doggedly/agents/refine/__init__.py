"""Draft, critique and revise a text until it meets the user's criteria."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, StringConstraints

from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Strict
from doggedly.base.text import Json
from doggedly.base.validation import AbsolutePath
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart

if TYPE_CHECKING:
    from langgraph.graph import StateGraph

    from doggedly.runtime.context import Context

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200_000)]


class RefineInput(Strict):
    brief: Text
    criteria: Text = "It does what the brief asks, accurately and clearly."
    rounds: int = Field(3, ge=1, le=50)
    check: Text | None = None
    folder: AbsolutePath = Field(".", validate_default=True)


async def prepare(given: Json, context: Context) -> Json:
    """A check that could never run is found before a draft is paid for."""
    if given["check"]:
        if not os.path.isdir(given["folder"]):
            raise DoggedlyError(f"There is no folder {given['folder']} to run the check in. Check `folder`.")
        await context.services.sandbox.probe()
    return {key: value for key, value in given.items() if key != "rounds"} | {"allowance": given["rounds"]}


async def start(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request | {"folder": recorded.folder_for(recorded.request["folder"])}
    graph_input = {key: request[key] for key in request if key != "rounds"} | {"allowance": request["rounds"]}
    risks = [f"show its check the folder {request['folder']}"] if request["check"] else []
    return ReplayStart(
        request=request, graph_input=graph_input, risks=risks, sandboxed=bool(request["check"])
    )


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
    replay=start,
)
