"""The tools of MCP servers, through the official SDK."""

from __future__ import annotations

import asyncio
import json
import logging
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
from typing import TYPE_CHECKING, Any, Self, TextIO

from doggedly.base.errors import (
    Broken,
    EffectNotStarted,
    ToolError,
    ToolServerLost,
    ToolUnanswered,
    missing_extra,
)
from doggedly.base.text import Json, one_line
from doggedly.runtime.context import Context
from doggedly.tools.functions import safe_name
from doggedly.tools.tool import Tool

if TYPE_CHECKING:
    import mcp
    import mcp_types

_START_SECONDS = 120
_PING_SECONDS = 5
# Before each try to connect again: a server that restarts is away for a moment.
_PAUSES = (0, 1, 4)
_MAX_TOOLS = 1000
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")

# The SDK would print tracebacks of failures that the run reports in its own words.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class _Session:
    client: mcp.Client
    listed: list[mcp_types.Tool]
    pong: str | None
    """How it answered a ping when it was new. The newest protocol has no ping, and answers with an error."""

    async def is_lost(self) -> bool:
        """Tell whether the server has dropped us. Ask before a call: afterwards nothing shows if it ran."""
        return self.pong is not None and await _ping(self.client) not in (self.pong, None)


class _Server:
    """One address, whose session is replaced when the server drops it."""

    def __init__(self, context: Context, address: str, folder: str | None) -> None:
        self._context = context
        self._address = address
        self._folder = folder
        self._numbers = count()
        self._replacing = asyncio.Lock()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        self._session = await self._connect()
        about, listed = self._session.client.server_info, self._session.listed
        self.name = safe_name(about.name if about else "") or "mcp"
        self.tools = [_tool(self, found) for found in listed]
        self.unmarked = [found.name for found in listed if not _hints(found)]
        """The tools that do not say what they may do."""
        yield self

    async def call(self, tool: str, arguments: Json) -> mcp_types.CallToolResult:
        """Call a tool. The call is sent again only if it is certain that it did not run."""
        session = self._session
        lost = await session.is_lost()
        for pause in _PAUSES:
            try:
                session = await self._replace(session, pause) if lost else session
                return await session.client.call_tool(tool, arguments)
            except Exception as error:
                if not (isinstance(error, Broken) or _did_not_run(error)):
                    raise _failure(error, self._address) from None
                lost, why = True, _cause(error)
        raise EffectNotStarted(
            f"The MCP server `{self._address}` went away, so the call of `{tool}` was not sent. "
            f"Resuming connects again and sends it. {why}"
        )

    async def _replace(self, lost: _Session, pause: float) -> _Session:
        await asyncio.sleep(pause)
        async with self._replacing:
            if self._session is lost:  # A parallel call may have replaced it already.
                self._session = await self._connect()
                await self._context.services.journal.notice(
                    f"The MCP server `{self.name}` dropped its session, so a new session was opened."
                )
            return self._session

    async def _connect(self) -> _Session:
        """Open a session. An old one stays open until the drive ends, as parallel calls may wait on it."""
        key = f"mcp-session:{next(self._numbers)}:{self._folder}:{self._address}"
        opener = partial(_session, self._address, self._folder, self._context.settings.command_timeout)
        return await self._context.services.keep(key, opener)


async def mcp_tools(
    context: Context, servers: Sequence[str], folder: str | None = None, *, taken: Collection[str] = ()
) -> list[Tool]:
    """List the servers' tools. Each server is a URL, or a command run in `folder` until the drive ends.

    A tool whose name another server has too, or that is `taken`, gets its server's name as a prefix.
    """
    opened: list[_Server] = []
    for address in dict.fromkeys(servers):
        opener = _Server(context, address, folder).opened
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
async def _session(server: str, folder: str | None, timeout: float) -> AsyncIterator[_Session]:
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
                pong = await _ping(client)
        except Exception as error:
            await _close(stack)
            log.seek(0)
            said = one_line(log.read()[-400:], 400)
            raise Broken(
                f"The MCP server `{server}` did not start ({_cause(error)}). "
                f"{f'It said: {said} ' if said else ''}Check its command or URL."
            ) from None
        try:
            yield _Session(client, listed, pong)
        finally:
            await _close(stack)


def _transport(server: str, folder: str | None, log: TextIO) -> Any:
    """Connect to a URL or a command. Leading `NAME=$NAME` words expand here, so no secret is stored."""
    from mcp import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.startswith(("http://", "https://")):
        return streamable_http_client(server, keep_open_on_network_error=True)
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


async def _ping(client: mcp.Client) -> str | None:
    """Return the kind of answer that a ping gets, or None if the server is too busy to give one."""
    try:
        await asyncio.wait_for(client.session.send_ping(), _PING_SECONDS)
    except Exception as error:
        kind = type(error).__name__
        return None if "Timeout" in kind else f"{kind} {getattr(error, 'code', '')}"
    return "pong"


def _tool(server: _Server, found: mcp_types.Tool) -> Tool:
    async def call(arguments: Json) -> str:
        result = await server.call(found.name, arguments)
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


def _did_not_run(error: Exception) -> bool:
    from mcp import SessionNotFoundError

    # A GET that cannot connect was fetching the result of a call that did arrive.
    cause: Any = error.__cause__
    unsent = type(cause).__name__ in ("ConnectError", "ConnectTimeout") and cause.request.method == "POST"
    return unsent or isinstance(error, SessionNotFoundError)


def _failure(error: Exception, server: str) -> Exception:
    """Classify a failed call. Only a server's own refusal shows that nothing was done."""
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
    """Return a result's text and structured content, unless the text repeats it, as the spec advises."""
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
    """Close a session quietly. The SDK would report again a lost connection that a call already has."""
    with suppress(Exception):
        await stack.aclose()
