"""The tools with which the tester and the coder work on a commit."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from doggedly.core.context import Context
from doggedly.core.errors import ToolError
from doggedly.core.run import Json
from doggedly.core.tool import Tool, Toolbox
from doggedly.tools.workbench import Workbench

_NUMBERS = ("start", "end", "timeout")
_MAX_TEXT = 2_000_000


async def open_coding(context: Context, kit: Json) -> Toolbox:
    """`kit` has "repo", "tree", "commit" and "environment". Nothing is touched until a tool is called."""
    return _Coding(Workbench(context, kit))


class _Coding:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench

    @property
    def tools(self) -> Sequence[Tool]:
        bench = self._bench
        return [
            _tool(bench.read_file, "Read a file's lines, or list a folder.", "path start? end?"),
            _tool(bench.search, "Find a regex.", "pattern path?"),
            _tool(bench.edit_file, "Replace old, which must be unique.", "path old new", ordered=True),
            _tool(bench.write_file, "Write a whole file.", "path content", ordered=True),
            _tool(
                bench.run,
                "A shell command. No network or git. timeout: seconds.",
                "command timeout?",
                ordered=True,
            ),
            _tool(finish, "The work is ready.", "summary", ordered=True, ends=True),
            _tool(give_up, "It cannot be done honestly.", "reason", ordered=True, ends=True),
        ]

    async def save(self) -> Json:
        return self._bench.kit


async def finish(summary: str) -> str:
    return summary


async def give_up(reason: str) -> str:
    return reason


def _tool(
    function: Callable[..., Awaitable[str]],
    description: str,
    signature: str,
    *,
    ordered: bool = False,
    ends: bool = False,
) -> Tool:
    """Written out rather than generated: these schemas are sent with every call, so each word is paid for."""
    names = signature.replace("?", "").split()
    required = [name for name in signature.split() if name in names]

    async def call(given: Json) -> str:
        usage = f"{function.__name__}({', '.join(signature.split())})"
        if unknown := [name for name in given if name not in names]:
            raise ToolError(f"There is no argument `{unknown[0]}`. Call {usage}.")
        if missing := [name for name in required if given.get(name) is None]:
            raise ToolError(f"`{missing[0]}` is missing. Call {usage}.")
        wanted = {name: value for name, value in given.items() if name in required or value not in (None, "")}
        return await function(**{name: _checked(name, value) for name, value in wanted.items()})

    properties = {name: {"type": "integer" if name in _NUMBERS else "string"} for name in names}
    return Tool(
        name=function.__name__,
        description=description,
        parameters={"type": "object", "properties": properties, "required": required},
        call=call,
        ordered=ordered,
        ends=ends,
    )


def _checked(name: str, value: Any) -> str | int:
    if name in _NUMBERS:
        try:
            return int(float(value))
        except (TypeError, ValueError, OverflowError):
            raise ToolError(f"`{name}` must be a whole number.") from None
    if not isinstance(value, str):
        raise ToolError(f"`{name}` must be a string.")
    if len(value) > _MAX_TEXT:
        raise ToolError(f"`{name}` is longer than {_MAX_TEXT:,} characters. Do it in smaller parts.")
    return value
