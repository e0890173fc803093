"""Routes the calls of LangChain chat models through the meter of the run that makes them.

LangChain's own hooks are not enough: a callback cannot give a stored reply, and `stream` ignores the cache.
So the four public methods that every call passes through are wrapped, once a user's graph is first driven.
Embeddings are wrapped too, only to say that they were called.
Outside such a run they all do exactly what they did before.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGeneration, LLMResult

from doggedly.core.errors import Broken

if TYPE_CHECKING:
    from doggedly.engine.native.meter import Meter

T = TypeVar("T")

_METER: ContextVar[Meter | None] = ContextVar("meter")
_RUNNING: set[Meter] = set()
_WATCHED: set[type] = set()
_EMBEDDING_METHODS = ("embed_documents", "embed_query", "aembed_documents", "aembed_query")


@contextmanager
def metered_by(meter: Meter | None) -> Iterator[None]:
    """With None, for a call that is counted already.

    A provider's error that no node has caught leaves as Broken, so that the run can be resumed.
    """
    if meter:
        _install()
        _watch_embeddings(Embeddings)
        _RUNNING.add(meter)
    token = _METER.set(meter)
    try:
        yield
    except Exception as error:
        if meter and (reason := meter.why_failed(error)):
            raise Broken(reason) from error
        raise
    finally:
        _METER.reset(token)
        if meter:
            _RUNNING.discard(meter)


def _meter_for(chat: Any) -> Meter | None:
    """A plain thread inherits no context, so its call can be booked to no node, nor even to a run."""
    try:
        return _METER.get()
    except LookupError:
        for meter in () if threading.current_thread() is threading.main_thread() else list(_RUNNING):
            with suppress(Exception):  # the run may be ending, and the call may be none of its business
                _wait_for(meter.report_thread(type(chat).__name__))
        return None


class UnmeteredCalls(BaseCallbackHandler):
    """Sees the calls that pass the wrappers by, such as those of a text-completion model."""

    run_inline = True

    def on_llm_start(self, serialized: dict[str, Any], *_: Any, **__: Any) -> None:
        if meter := _METER.get(None):
            _wait_for(meter.report_unmetered(str(serialized.get("name", "a model"))))

    on_chat_model_start = on_llm_start


def _watch_embeddings(kind: Any) -> None:
    """They have no callbacks, and report no usage."""
    if kind not in _WATCHED and kind is not Embeddings:
        _WATCHED.add(kind)
        for name in _EMBEDDING_METHODS:
            if inspect.isfunction(method := vars(kind).get(name)):
                setattr(kind, name, _reported(method))
    for child in kind.__subclasses__():
        _watch_embeddings(child)


def _reported(method: Any) -> Any:
    def embed(model: Any, *args: Any, **options: Any) -> Any:
        if meter := _METER.get(None):
            _wait_for(meter.report_unmetered(type(model).__name__))
        return method(model, *args, **options)

    async def aembed(model: Any, *args: Any, **options: Any) -> Any:
        if meter := _METER.get(None):
            await meter.report_unmetered(type(model).__name__)
        return await method(model, *args, **options)

    return functools.wraps(method)(aembed if inspect.iscoroutinefunction(method) else embed)


@functools.cache
def _install() -> None:
    from langchain_core.language_models import BaseChatModel

    wrappers = {"generate": _generate, "agenerate": _agenerate, "stream": _stream, "astream": _astream}
    for name, wrap in wrappers.items():
        original = getattr(BaseChatModel, name)
        setattr(BaseChatModel, name, functools.wraps(original)(wrap(original)))


def _generate(original: Any) -> Any:
    def generate(chat: Any, messages: Any, *args: Any, **options: Any) -> Any:
        if (meter := _meter_for(chat)) is None:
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
        if (meter := _meter_for(chat)) is None:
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
        if (meter := _meter_for(chat)) is None:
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
            if (meter := _meter_for(chat)) is None:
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
