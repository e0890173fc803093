"""The tools of MCP servers, through the official SDK."""

from __future__ import annotations

import asyncio
import json
import os
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TextIO

from doggedly.core.context import Context
from doggedly.core.errors import Broken, ToolError, ToolServerLost, ToolUnanswered, missing_extra
from doggedly.core.run import Json
from doggedly.core.text import one_line
from doggedly.core.tool import Tool
from doggedly.tools.functions import safe_name

if TYPE_CHECKING:
    import mcp
    import mcp_types

_START_SECONDS = 120
_MAX_TOOLS = 1000
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class _Server:
    name: str
    tools: list[Tool]
    unmarked: list[str]
    """The tools that do not say what they may do."""


async def mcp_tools(
    context: Context, servers: Sequence[str], folder: str | None = None, *, taken: Collection[str] = ()
) -> list[Tool]:
    """Each server is a URL, or a command that runs in `folder` until the drive ends.

    A tool whose name another server has too, or that is `taken`, gets its server's name as a prefix.
    """
    opened: list[_Server] = []
    for address in dict.fromkeys(servers):
        opener = partial(_session, address, folder, context.settings.command_timeout)
        opened.append(await context.services.keep(f"mcp:{folder}:{address}", opener))
    uses = Counter([*taken, *(tool.name for server in opened for tool in server.tools)])
    names, tools = set(uses), []
    for server in opened:
        for tool in server.tools:
            name = tool.name if uses[tool.name] == 1 else _unused(f"{server.name[:20]}_{tool.name}", names)
            names.add(name)
            tools.append(replace(tool, name=name))
        if server.unmarked:
            await context.services.journal.notice(
                f"The MCP server `{server.name}` does not say whether these tools are destructive, so they "
                f"wait for a person only if you mark them: {one_line(', '.join(server.unmarked), 300)}."
            )
    return tools


def _unused(wanted: str, names: Collection[str]) -> str:
    candidates = (safe_name(wanted)[:60] + (f"_{number}" if number > 1 else "") for number in count(1))
    return next(name for name in candidates if name not in names)


@asynccontextmanager
async def _session(server: str, folder: str | None, timeout: float) -> AsyncIterator[_Server]:
    try:
        import mcp
    except ImportError:
        raise missing_extra("mcp", "An MCP server") from None
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        stack = AsyncExitStack()
        try:
            async with asyncio.timeout(_START_SECONDS):
                client = mcp.Client(_transport(server, folder, log), read_timeout_seconds=timeout)
                listed = await _list(await stack.enter_async_context(client))
        except Exception as error:
            await _close(stack)
            log.seek(0)
            said = one_line(log.read()[-400:], 400)
            raise Broken(
                f"The MCP server `{server}` did not start ({_cause(error)}). "
                f"{f'It said: {said} ' if said else ''}Check its command or URL."
            ) from None
        try:
            name = safe_name(client.server_info.name if client.server_info else "") or "mcp"
            unmarked = [found.name for found in listed if not _hints(found)]
            yield _Server(name, [_tool(client, server, found) for found in listed], unmarked)
        finally:
            await _close(stack)


def _transport(server: str, folder: str | None, log: TextIO) -> Any:
    """Leading `NAME=$NAME` words pass variables on. They are expanded here, so no secret is stored."""
    from mcp import StdioServerParameters, stdio_client

    if server.startswith(("http://", "https://")):
        return server
    words, variables = shlex.split(server), {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = os.path.expandvars(value)
    if not words:
        raise ValueError("there is no command")
    return stdio_client(
        StdioServerParameters(command=words[0], args=words[1:], env=variables, cwd=folder), errlog=log
    )


async def _list(client: mcp.Client) -> list[mcp_types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= _MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > _MAX_TOOLS:
        raise ValueError(f"it lists more than {_MAX_TOOLS:,} tools")
    return sorted(tools, key=lambda tool: tool.name)


def _tool(client: mcp.Client, server: str, found: mcp_types.Tool) -> Tool:
    async def call(arguments: Json) -> str:
        try:
            result = await client.call_tool(found.name, arguments)
        except Exception as error:
            raise _failure(error, server) from None
        text = _result_text(result)
        if result.is_error:
            raise ToolError(text)
        return text

    hints = _hints(found)
    read_only = hints.get("read_only_hint", False)
    return Tool(
        name=safe_name(found.name),
        description=found.description or found.name,
        parameters={"type": "object", "properties": {}, **found.input_schema},
        call=call,
        # By the specification, a tool that changes anything is destructive unless it says otherwise.
        approve=bool(hints) and not read_only and hints.get("destructive_hint", True),
        once=not read_only,
    )


def _hints(tool: mcp_types.Tool) -> dict[str, bool]:
    given = tool.annotations.model_dump(exclude_none=True) if tool.annotations else {}
    return {name: value for name, value in given.items() if name.endswith("_hint")}


def _failure(error: Exception, server: str) -> Exception:
    """Only a server's own refusal shows that nothing was done."""
    import mcp_types as codes
    from mcp import MCPError

    if not isinstance(error, MCPError):
        return ToolUnanswered(_cause(error))
    if error.code == codes.CONNECTION_CLOSED:
        return ToolServerLost(f"The MCP server `{server}` went away. Resuming connects again.")
    # The SDK makes these up when a reply is late, garbled or an HTTP error.
    made_up = (codes.REQUEST_TIMEOUT, codes.PARSE_ERROR, codes.INVALID_REQUEST, codes.INTERNAL_ERROR)
    return (ToolUnanswered if error.code in made_up else ToolError)(_cause(error))


def _result_text(result: mcp_types.CallToolResult) -> str:
    """With the structured content, unless the text is the same data, as the specification advises."""
    texts, data = list(map(_text, result.content)), result.structured_content
    copies: list[Any] = [*texts, texts]
    with suppress(ValueError, RecursionError):
        values = [json.loads(text) for text in texts]
        copies += [*values, values]
    if data is not None and not any(data in (copy, {"result": copy}) for copy in copies):
        texts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(texts)


def _text(block: Any) -> str:
    part = getattr(block, "resource", block)
    if block.type == "resource_link":
        return str(block.uri)
    return str(getattr(part, "text", f"[{getattr(part, 'uri', block.type)} left out]"))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


async def _close(stack: AsyncExitStack) -> None:
    """The SDK reports a lost connection again on closing; the call that met it has already done so."""
    with suppress(Exception):
        await stack.aclose()
