"""Reading a streamed reply into one message."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.messages.tool import invalid_tool_call, tool_call

from doggedly.models.reasoning import decode_if_json


class BrokenStream(Exception):
    """A stream broke off after the reply had begun, so it will be billed. `__cause__` is what broke it."""

    def __init__(self, so_far: AIMessage) -> None:
        super().__init__()
        self.so_far = so_far


async def collect(stream: AsyncIterator[Any], *, silence: float | None, running_totals: bool) -> AIMessage:
    """Read a stream into one message.

    `silence` is the longest wait for a chunk. With `running_totals`, usage is the sum so far.
    """
    chunks: list[AIMessageChunk] = []
    try:
        async with asyncio.timeout(silence) as deadline:
            async for chunk in stream:
                chunks.append(chunk)
                deadline.reschedule(silence and asyncio.get_running_loop().time() + silence)
    except Exception as error:
        if any(chunk.content or chunk.additional_kwargs or chunk.tool_call_chunks for chunk in chunks):
            raise BrokenStream(_joined(chunks, running_totals=running_totals)) from error
        raise
    if not isinstance(chunks[0], AIMessageChunk):
        return chunks[0]  # the client cannot stream
    return _joined(chunks, running_totals=running_totals)


def _joined(chunks: list[AIMessageChunk], *, running_totals: bool) -> AIMessage:
    # LangChain would join the text of metadata that is sent twice, and make "lengthlength" of a finish.
    metadata = {key: value for chunk in chunks for key, value in chunk.response_metadata.items() if value}
    for chunk in chunks:
        chunk.response_metadata = {}
    whole = add_ai_message_chunks(*chunks)
    message = message_chunk_to_message(whole)
    assert isinstance(message, AIMessage)
    message.response_metadata = metadata
    if running_totals and message.usage_metadata:
        message.usage_metadata = _largest([chunk.usage_metadata for chunk in chunks if chunk.usage_metadata])
    # It would also complete arguments that break off, and half a file would look like a whole one.
    message.tool_calls, message.invalid_tool_calls = [], []
    for call in whole.tool_call_chunks:
        if isinstance(arguments := decode_if_json(call["args"] or {}), dict):
            message.tool_calls.append(tool_call(name=call["name"] or "", args=arguments, id=call["id"]))
        else:
            message.invalid_tool_calls.append(
                invalid_tool_call(name=call["name"], args=call["args"], id=call["id"])
            )
    return message


def _largest(counts: list[Any]) -> Any:
    if not isinstance(counts[0], dict):
        return max(counts)
    keys = {key for each in counts for key, value in each.items() if value is not None}
    return {
        key: _largest([each[key] for each in counts if each.get(key) is not None]) for key in sorted(keys)
    }
