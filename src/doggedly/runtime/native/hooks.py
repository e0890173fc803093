"""Routes the model calls of a user's graph through the meter of the run that makes them.

LangChain's own hooks are not enough: a callback cannot give a stored reply, and `stream` ignores the cache.
So the methods that every call passes through are wrapped. `calls.py` says how to read each kind of call.
"""

from __future__ import annotations

import asyncio
import gc
import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from langchain_core.outputs import LLMResult

from doggedly.runtime.native import workers
from doggedly.runtime.native.adoption import adopt_thread, is_untraced, release_thread
from doggedly.runtime.native.scope import SCOPE, wait_for, wrap

if TYPE_CHECKING:
    from doggedly.runtime.native.calls import Kind
    from doggedly.runtime.native.meter import Asked, Meter

RUNNING: set[Meter] = set()
_COUNTED: ContextVar[bool] = ContextVar("counted", default=False)


@contextmanager
def counted() -> Iterator[None]:
    """Keep the meter from counting the calls made inside, which are counted already."""
    token = _COUNTED.set(True)
    try:
        yield
    finally:
        _COUNTED.reset(token)


def install() -> None:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel, BaseLLM

    from doggedly.runtime.native import calls
    from doggedly.runtime.native.meter import GC

    gc.callbacks.append(lambda phase, _: setattr(GC, "collecting", phase == "start"))

    def meter(owner: Any, name: str, kind: Kind) -> None:
        method = inspect.unwrap(getattr(owner, name))
        blocking = _stream if inspect.isgeneratorfunction(method) else _call
        wrapper = _astream if inspect.isasyncgenfunction(method) else blocking
        wrap(owner, name, partial(_acall if inspect.iscoroutinefunction(method) else wrapper, kind))

    def meter_embeddings(owner: Any) -> None:
        for name in ("embed_documents", "embed_query", "aembed_documents", "aembed_query"):
            method = getattr(owner, name)
            if (
                inspect.isfunction(method)
                and method is not vars(Embeddings)[name]
                and not hasattr(method, "metered")
            ):
                meter(owner, name, calls.Embedding(name.removeprefix("a")))
                getattr(owner, name).metered = True
        for child in owner.__subclasses__():
            meter_embeddings(child)

    def on_subclass(child: Any, /, **options: Any) -> None:
        super(Embeddings, child).__init_subclass__(**options)
        meter_embeddings(child)

    for owner, names, kind in (
        (BaseChatModel, ("generate", "agenerate"), calls.Chat()),
        (BaseChatModel, ("stream", "astream"), calls.ChatStream()),
        (BaseChatModel, ("_iter_v2_events", "_aiter_v2_events"), calls.ChatEvents()),
        (BaseLLM, ("generate", "agenerate"), calls.Completion()),
        (BaseLLM, ("stream", "astream"), calls.CompletionStream()),
    ):
        for name in names:
            meter(owner, name, kind)
    wrap(BaseChatModel, "generate", _one_by_one)
    wrap(BaseChatModel, "agenerate", _aone_by_one)
    for child in Embeddings.__subclasses__():
        meter_embeddings(child)
    Embeddings.__init_subclass__ = classmethod(on_subclass)  # type: ignore[assignment,method-assign]
    for library in ("httpx", "httpx2"):  # the providers' SDKs use the second
        with suppress(ImportError):
            module = import_module(library)
            for client in (module.Client, module.AsyncClient):
                meter(client, "send", calls.Http(module.Response))


def _meter() -> Meter | None:
    scope = SCOPE.get()
    return scope.run.meter if scope and not scope.run.finished and not _COUNTED.get() else None


def _meter_and_request(kind: Kind, args: Any, options: Any) -> tuple[Meter, Asked] | None:
    """Return the meter and the request for a call, or None if no run should count it."""
    untraced = None
    if not _COUNTED.get():
        release_thread()
    if RUNNING and not _COUNTED.get() and is_untraced():
        with suppress(Exception):  # the call may be none of our business
            untraced = kind.asked(*args, **options)
    if untraced:
        adopt_thread()
    if meter := _meter():
        asked = untraced or kind.asked(*args, **options)
        if asked and (scope := SCOPE.get()):
            workers.note_call(scope, asked.prompt)
        return (meter, asked) if asked else None
    if not _COUNTED.get():
        workers.refuse_retry(lambda: getattr(kind.asked(*args, **options), "prompt", None))
    if untraced:
        for meter in list(RUNNING):
            with suppress(Exception):  # the run may be ending
                wait_for(meter.report_thread(str(untraced.name)))
    return None


def _call(kind: Kind, original: Any, /, *args: Any, **options: Any) -> Any:
    if not (found := _meter_and_request(kind, args, options)):
        return original(*args, **options)
    meter, asked = found
    call = wait_for(meter.open(asked, may_wait=not _in_loop()))
    if call.stored:
        return kind.restored(call.stored, *args, **options)
    try:
        with counted():
            result = original(*args, **options)
        reply = kind.reply(result)
    except BaseException as error:
        wait_for(call.fail(error))
        raise
    wait_for(call.finish(reply))
    return result


async def _acall(kind: Kind, original: Any, /, *args: Any, **options: Any) -> Any:
    if not (found := _meter_and_request(kind, args, options)):
        return await original(*args, **options)
    meter, asked = found
    call = await meter.open(asked)
    if call.stored:
        return kind.restored(call.stored, *args, **options)
    try:
        with counted():
            result = await meter.in_time(original(*args, **options))
        reply = await meter.in_time(kind.areply(result))
    except BaseException as error:
        await call.fail(error)
        raise
    await call.finish(reply)
    return result


def _stream(kind: Kind, original: Any, /, *args: Any, **options: Any) -> Iterator[Any]:
    chunks = original(*args, **options)
    if not (found := _meter_and_request(kind, args, options)):
        yield from chunks
        return
    meter, asked = found
    call = wait_for(meter.open(asked, may_wait=not _in_loop()))
    if call.stored:
        yield from kind.replayed(call.stored, args, options)
        if not kind.is_whole(call.stored):
            wait_for(call.read_past_its_end())
        return
    seen: list[Any] = []
    try:
        with closing(chunks):
            while True:
                with counted():  # not across the yield, where the node's own code runs
                    if (chunk := next(chunks, None)) is None or kind.is_last(chunk):
                        break
                seen.append(chunk)
                with meter.handing_out(call, partial(kind.begun, seen)):
                    yield chunk
        reply = kind.joined(seen, options)
    except GeneratorExit:  # what was read is stored already
        raise
    except BaseException as error:
        wait_for(call.fail(error, begun=bool(seen)))
        raise
    wait_for(call.finish(reply))
    if chunk is not None:
        yield chunk


async def _astream(kind: Kind, original: Any, /, *args: Any, **options: Any) -> AsyncIterator[Any]:
    async with aclosing(original(*args, **options)) as chunks:
        if not (found := _meter_and_request(kind, args, options)):
            async for chunk in chunks:
                yield chunk
            return
        meter, asked = found
        call = await meter.open(asked)
        if call.stored:
            for chunk in kind.replayed(call.stored, args, options):
                yield chunk
            if not kind.is_whole(call.stored):
                await call.read_past_its_end()
            return
        seen: list[Any] = []
        try:
            while True:
                with counted():
                    if (chunk := await meter.in_time(anext(chunks, None))) is None or kind.is_last(chunk):
                        break
                seen.append(chunk)
                with meter.handing_out(call, partial(kind.begun, seen)):
                    yield chunk
            reply = kind.joined(seen, options)
        except GeneratorExit:
            raise
        except BaseException as error:
            await call.fail(error, begun=bool(seen))
            raise
        await call.finish(reply)
        if chunk is not None:
            yield chunk


def _one_by_one(original: Any, chat: Any, messages: Any, *args: Any, **options: Any) -> Any:
    if len(messages) == 1 or not _meter():
        return original(chat, messages, *args, **options)
    return _combined([original(chat, [each], *args, **options) for each in messages])


async def _aone_by_one(original: Any, chat: Any, messages: Any, *args: Any, **options: Any) -> Any:
    if len(messages) == 1 or not _meter():
        return await original(chat, messages, *args, **options)
    return _combined([await original(chat, [each], *args, **options) for each in messages])


def _combined(results: list[LLMResult]) -> LLMResult:
    return LLMResult(generations=[result.generations[0] for result in results])


def _in_loop() -> bool:
    """Tell whether this thread runs an event loop. A blocking call stops it, so cannot wait for budget."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
