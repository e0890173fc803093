"""The tools of MCP servers, through the official SDK."""

from __future__ import annotations

import asyncio
import json
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO

from doggedly.core.context import Context
from doggedly.core.errors import Broken, ToolError, missing_extra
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


async def mcp_tools(context: Context, servers: Sequence[str], folder: str | None = None) -> list[Tool]:
    """Each server is a URL, or a command that runs in `folder` until the drive ends."""
    tools: list[Tool] = []
    for server in dict.fromkeys(servers):
        opener = partial(_session, server, folder, context.settings.command_timeout)
        tools += await context.services.keep(f"mcp:{folder}:{server}", opener)
    return tools


@asynccontextmanager
async def _session(server: str, folder: str | None, timeout: float) -> AsyncIterator[list[Tool]]:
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
            yield [_tool(client, server, found) for found in listed]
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
    from mcp import MCPError
    from mcp_types import CONNECTION_CLOSED

    async def call(arguments: Json) -> str:
        try:
            result = await client.call_tool(found.name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED:
                raise Broken(f"The MCP server `{server}` went away. Resuming connects again.") from None
            raise ToolError(_cause(error)) from None
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolError(text)
        return text

    read_only = bool(found.annotations and found.annotations.read_only_hint)
    return Tool(
        name=safe_name(found.name),
        description=found.description or found.name,
        parameters={"type": "object", "properties": {}, **found.input_schema},
        call=call,
        approve=bool(found.annotations and found.annotations.destructive_hint) and not read_only,
        once=not read_only,
    )


def _text(block: Any) -> str:
    part = getattr(block, "resource", block)
    return str(getattr(part, "text", None) or getattr(part, "uri", None) or f"[{block.type} left out]")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


async def _close(stack: AsyncExitStack) -> None:
    """The SDK reports a lost connection again on closing; the call that met it has already done so."""
    with suppress(Exception):
        await stack.aclose()
