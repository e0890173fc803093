"""Routes the calls of LangChain chat models through the meter of the run that makes them.

LangChain's own hooks are not enough: a callback cannot give a stored reply, and `stream` ignores the cache.
So the four public methods that every call passes through are wrapped, once a user's graph is first driven.
Outside such a run they do exactly what they did before.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGeneration, LLMResult

if TYPE_CHECKING:
    from doggedly.engine.native.meter import Meter

T = TypeVar("T")

_METER: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metered_by(meter: Meter | None) -> Iterator[None]:
    """With None, for a call that is counted already."""
    if meter:
        _install()
    token = _METER.set(meter)
    try:
        yield
    finally:
        _METER.reset(token)


class UnmeteredCalls(BaseCallbackHandler):
    """Sees the calls that pass the wrappers by, such as those of a text-completion model."""

    run_inline = True

    def on_llm_start(self, serialized: dict[str, Any], *_: Any, **__: Any) -> None:
        if meter := _METER.get():
            _wait_for(meter.report_unmetered(str(serialized.get("name", "a model"))))

    on_chat_model_start = on_llm_start


@functools.cache
def _install() -> None:
    from langchain_core.language_models import BaseChatModel

    wrappers = {"generate": _generate, "agenerate": _agenerate, "stream": _stream, "astream": _astream}
    for name, wrap in wrappers.items():
        original = getattr(BaseChatModel, name)
        setattr(BaseChatModel, name, functools.wraps(original)(wrap(original)))


def _generate(original: Any) -> Any:
    def generate(chat: Any, messages: Any, *args: Any, **options: Any) -> Any:
        if (meter := _METER.get()) is None:
            return original(chat, messages, *args, **options)
        if len(messages) != 1:
            return _combined([generate(chat, [each], *args, **options) for each in messages])
        call = _wait_for(meter.open(chat, messages[0], options, may_wait=not _in_loop()))
        if call.stored:
            return LLMResult(generations=[[ChatGeneration(message=call.stored)]])
        try:
            with metered_by(None):
                result = original(chat, messages, *args, **options)
        except BaseException as error:
            _wait_for(call.fail(error))
            raise
        _wait_for(call.finish(result.generations[0][0].message))
        return result

    return generate


def _agenerate(original: Any) -> Any:
    async def agenerate(chat: Any, messages: Any, *args: Any, **options: Any) -> Any:
        if (meter := _METER.get()) is None:
            return await original(chat, messages, *args, **options)
        if len(messages) != 1:
            return _combined([await agenerate(chat, [each], *args, **options) for each in messages])
        call = await meter.open(chat, messages[0], options)
        if call.stored:
            return LLMResult(generations=[[ChatGeneration(message=call.stored)]])
        try:
            with metered_by(None):
                result = await meter.in_time(original(chat, messages, *args, **options))
        except BaseException as error:
            await call.fail(error)
            raise
        await call.finish(result.generations[0][0].message)
        return result

    return agenerate


def _stream(original: Any) -> Any:
    def stream(chat: Any, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        chunks = original(chat, input, config, **options)
        if (meter := _METER.get()) is None:
            yield from chunks
            return
        call = _wait_for(meter.open(chat, input, options, may_wait=not _in_loop()))
        if call.stored:
            yield _as_chunk(call.stored)
            return
        seen: list[Any] = []
        try:
            with closing(chunks):
                while True:
                    with metered_by(None):  # not across the yield, where the node's own code runs
                        if (chunk := next(chunks, None)) is None:
                            break
                    seen.append(chunk)
                    yield chunk
        except BaseException as error:
            _wait_for(call.fail(error, begun=bool(seen)))
            raise
        _wait_for(call.finish(seen[0] + seen[1:] if seen[1:] else seen[0]))

    return stream


def _astream(original: Any) -> Any:
    async def astream(chat: Any, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        async with aclosing(original(chat, input, config, **options)) as chunks:
            if (meter := _METER.get()) is None:
                async for chunk in chunks:
                    yield chunk
                return
            call = await meter.open(chat, input, options)
            if call.stored:
                yield _as_chunk(call.stored)
                return
            seen: list[Any] = []
            try:
                while True:
                    with metered_by(None):
                        if (chunk := await meter.in_time(anext(chunks, None))) is None:
                            break
                    seen.append(chunk)
                    yield chunk
            except BaseException as error:
                await call.fail(error, begun=bool(seen))
                raise
            await call.finish(seen[0] + seen[1:] if seen[1:] else seen[0])

    return astream


def _combined(results: list[LLMResult]) -> LLMResult:
    return LLMResult(generations=[result.generations[0] for result in results])


def _as_chunk(message: Any) -> AIMessageChunk:
    return AIMessageChunk(**message.model_dump(exclude={"type"}), chunk_position="last")


def _in_loop() -> bool:
    """A blocking call in an async node stops the run's event loop, so nothing there can make room for it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    """In a loop of its own, because this thread's may be the one that is waiting."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, lambda: asyncio.run(work)).result()
