"""A user's choice of tools, as JSON that a run can keep, and the toolbox opened from it."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json, digest
from doggedly.base.validation import unknown
from doggedly.runtime.context import Context
from doggedly.tools.functions import load_tools, safe_name
from doggedly.tools.mcp import mcp_tools
from doggedly.tools.tool import Tool


@dataclass(frozen=True)
class UserTools:
    tools: Sequence[Tool]
    kit: Json
    """The lists `tools`, `mcp`, `approve` and `read_only`, and the `folder` in which code is looked for."""

    async def save(self) -> Json:
        return self.kit


async def open_kit(context: Context, kit: Json) -> UserTools:
    @asynccontextmanager
    async def opened() -> AsyncIterator[UserTools]:
        folder, timeout = Path(kit["folder"]), context.settings.command_timeout
        own = [tool for name in dict.fromkeys(kit["tools"]) for tool in load_tools(name, folder, timeout)]
        served = await mcp_tools(context, kit["mcp"], kit["folder"], taken=[tool.name for tool in own])
        yield UserTools(_marked([*own, *served], kit), kit)

    return await context.services.keep(f"kit:{digest(kit)}", opened)


def _marked(tools: list[Tool], kit: Json) -> list[Tool]:
    names = [tool.name for tool in tools]
    for name, count in Counter(names).items():
        if count > 1:
            raise DoggedlyError(f"{count} tools are called `{name}`. Rename or drop one.")
    approve, read_only = (_named(key, kit[key], names) for key in ("approve", "read_only"))
    return [
        replace(
            tool, approve=tool.approve or tool.name in approve, once=tool.once and tool.name not in read_only
        )
        for tool in tools
    ]


def _named(key: str, wanted: list[str], names: list[str]) -> list[str]:
    """Return the tool names in `wanted`. A misspelt one is refused: it would let a tool run unapproved."""
    found = [safe_name(name.rpartition(":")[2]) for name in wanted]
    for name in found:
        if name not in names:
            hint = (
                unknown("tool", name, names) if names else f"There is no tool `{name}`. Add it to the tools."
            )
            raise DoggedlyError(f"`{key}`: {hint}")
    return found
