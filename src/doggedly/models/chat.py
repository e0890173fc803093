"""A Model over a LangChain chat model. What differs between providers is in `dialects`."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage

from doggedly.base.errors import ProviderError
from doggedly.base.settings import Settings
from doggedly.base.text import one_line
from doggedly.models import limits, normalize
from doggedly.models.dialects.base import Dialect
from doggedly.models.failures import (
    classify,
    content_filter_message,
    malformed_call,
    may_be_billed,
    may_refuse_an_option,
    no_tools,
)
from doggedly.models.limits import model_info, room_for_reply
from doggedly.models.model import NOTICE, PROBLEM, ModelInfo, Reply, Request, Tokens
from doggedly.models.names import PROVIDERS, Endpoint, Name
from doggedly.models.streams import BrokenStream

# Clients share libraries, and two threads that import one can each see it half loaded.
_IMPORTING = threading.Lock()


@dataclass(frozen=True)
class _Ready:
    dialect: Dialect
    info: ModelInfo
    truncates: bool


class ChatModel:
    def __init__(
        self, name: Name, settings: Settings, connect: Callable[[], Dialect], endpoint: Endpoint | None
    ) -> None:
        self._name = name
        self._settings = settings
        self._connect = connect
        self._endpoint = endpoint
        self._dialect: Dialect | None = None
        self._ready: _Ready | None = None
        self._opening = asyncio.Lock()

    async def info(self) -> ModelInfo:
        return (await self._open()).info

    async def preload(self) -> None:
        """Import the client in a thread, which takes seconds. No server is contacted."""
        async with self._opening:
            self._dialect = self._dialect or await asyncio.to_thread(self._load)

    async def send(self, request: Request) -> Reply:
        ready = await self._open()
        if request.tools and not ready.info.tools:
            raise no_tools(str(self._name))
        request = replace(request, messages=normalize.outgoing(request.messages, str(self._name)))
        if ready.truncates:
            room = room_for_reply(ready.info, normalize.estimate_prompt(request), request.max_output)
            request = replace(request, max_output=room)
        message, tokens = await self._invoke(ready, request)
        message.response_metadata[normalize.AUTHOR] = str(self._name)
        if request.effort and not ready.dialect.effort(request):
            notice = f"{self._name} takes no reasoning effort from us, so none is sent."
            message.response_metadata.setdefault(NOTICE, notice)
        finish = normalize.finish_of(message)
        if finish == "invalid":
            ending = one_line(normalize.odd_endings(message)[0])
            message.response_metadata.setdefault(PROBLEM, f"The provider ended it with `{ending}`.")
        if ready.truncates and finish == "stop" and tokens.input + tokens.output > ready.info.window:
            finish = "overflow"  # the server made room by forgetting the start
        return Reply(message=message, finish=finish, tokens=tokens)

    def cost(self, tokens: Tokens) -> float | None:
        return limits.cost(self._name, tokens, self._settings)

    async def close(self) -> None:
        dialect, self._dialect, self._ready = self._dialect, None, None
        if dialect:
            await dialect.close()

    async def _invoke(self, ready: _Ready, request: Request) -> tuple[AIMessage, Tokens]:
        """Send a request. One that is refused for an option was not billed, so it goes again without it."""
        dialect = ready.dialect
        while True:
            used = dialect.optional(request) - dialect.refused
            try:
                message = await dialect.invoke(request, ready.info)
                return message, normalize.tokens_of(message, request)
            except ProviderError:
                raise
            except Exception as raised:
                so_far = raised.so_far if isinstance(raised, BrokenStream) else None
                error = raised.__cause__ if so_far and isinstance(raised.__cause__, Exception) else raised
                spent = normalize.tokens_of(so_far or AIMessage(""), request)
                if problem := malformed_call(error):
                    return AIMessage("", response_metadata={"status": "failed", PROBLEM: problem}), spent
                if why := content_filter_message(error):
                    notice = f"The content filter of {self._name} refused a prompt or its reply: {why}."
                    refusal = AIMessage("", response_metadata={"finish_reason": "refusal", NOTICE: notice})
                    return refusal, spent if so_far else Tokens()
                failure = classify(error, self._name, self._endpoint)
                failure.billed = so_far is not None or may_be_billed(error)
                invalid = may_refuse_an_option(error) and failure.action != "shrink"
                if failure.billed or not (invalid and dialect.drop_refused_options(used, str(error))):
                    raise failure from None

    async def _open(self) -> _Ready:
        await self.preload()
        async with self._opening:
            if self._ready is None:
                assert self._dialect
                limits = await self._dialect.limits()
                info = model_info(str(self._name), limits, self._settings)
                self._ready = _Ready(self._dialect, info, limits.truncates)
            return self._ready

    def _load(self) -> Dialect:
        try:
            with _IMPORTING:
                self.cost(Tokens(input=1, cache_write=1))  # loads the price list here, off the event loop
                dialect = self._connect()
            self._name = replace(self._name, base_model=dialect.base_model or self._name.base_model)
            return dialect
        except ProviderError:
            raise
        except Exception as error:
            cause = classify(error, self._name, None)
            sign_in = self._endpoint and PROVIDERS[self._name.provider].sign_in
            if sign_in and sign_in in str(cause):
                raise cause from None
            raise ProviderError(
                "stop", f"The model's client cannot start: {cause} {sign_in or ''}".strip()
            ) from None
