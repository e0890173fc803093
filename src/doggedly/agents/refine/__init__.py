"""Draft, critique and revise a text until it meets the user's criteria."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, StringConstraints

from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Strict
from doggedly.base.text import Json
from doggedly.base.validation import AbsolutePath
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart, lazy_build

if TYPE_CHECKING:
    from doggedly.runtime.context import Context

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200_000)]


class RefineInput(Strict):
    brief: Text
    criteria: Text = "It does what the brief asks, accurately and clearly."
    rounds: int = Field(3, ge=1, le=50)
    check: Text | None = None
    folder: AbsolutePath = Field(".", validate_default=True)


async def prepare(given: Json, context: Context) -> Json:
    """Build the graph's input, and refuse a check that could never run before a draft is paid for."""
    if given["check"]:
        if not os.path.isdir(given["folder"]):
            raise DoggedlyError(f"There is no folder {given['folder']} to run the check in. Check `folder`.")
        await context.services.sandbox.probe()
    return graph_input(given)


def graph_input(given: Json) -> Json:
    return {key: value for key, value in given.items() if key != "rounds"} | {"allowance": given["rounds"]}


async def start_replay(recorded: RecordedRun) -> ReplayStart:
    request = recorded.request | {"folder": recorded.folder_for(recorded.request["folder"])}
    risks = [f"show its check the folder {request['folder']}"] if request["check"] else []
    return ReplayStart(
        request=request, graph_input=graph_input(request), risks=risks, sandboxed=bool(request["check"])
    )


AGENT = Agent(
    name="refine",
    description="Draft, critique and revise a text until it meets your criteria.",
    build=lazy_build("doggedly.agents.refine.graph"),
    input=RefineInput,
    prepare=prepare,
    reads_files=True,
    reply=lambda text: {"feedback": text},
    present=lambda output: str(output.get("text", "")),
    message="text",
    needs_model=True,
    open_inputs=("brief", "criteria", "rounds"),
    replay=start_replay,
)
