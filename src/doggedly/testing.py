"""`ScriptedModel`, for testing graphs without a real model."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage

from doggedly.base.errors import DoggedlyError, ProviderError
from doggedly.base.text import CHARS_PER_TOKEN
from doggedly.models.model import Finish, ModelInfo, Reply, Request, Tokens

__all__ = ["ScriptedModel"]


class ScriptedModel:
    """A model that gives scripted replies. Pass it as `model=`. A call with no reply interrupts the run.

    The script is a list of replies, a dict of such lists by "role" or "role:task", or a function of
    the request. A reply is text, a dict (sent as JSON), `ScriptedModel.call(...)`, a list of calls,
    `ScriptedModel.cut(...)`, or an exception to raise.
    """

    def __init__(
        self,
        script: Sequence[Any] | Mapping[str, Sequence[Any]] | Callable[[Request], Any],
        *,
        tools: bool = True,
        window: int = 200_000,
    ) -> None:
        self._function = script if callable(script) else None
        lists = {} if callable(script) else script if isinstance(script, Mapping) else {"": script}
        if any(isinstance(each, str | Mapping) or not isinstance(each, Iterable) for each in lists.values()):
            raise DoggedlyError('A script holds lists of replies: ["Hello."], or {"writer": ["Hello."]}.')
        self._replies = {key: list(replies) for key, replies in lists.items()}
        self._info = ModelInfo(name="scripted", window=window, max_output=min(window // 4, 8000), tools=tools)
        self.requests: list[Request] = []
        """Each has `role`, `task` and `messages`."""

    @staticmethod
    def call(name: str, /, **arguments: Any) -> AIMessage:
        """Make a reply that calls a tool."""
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": None}])

    @staticmethod
    def cut(text: str) -> Reply:
        """Make a reply that hit the output limit."""
        return Reply(message=AIMessage(text), finish="length", tokens=Tokens())

    @property
    def unused(self) -> list[Any]:
        """The replies that nobody asked for. Assert that this is empty."""
        return [reply for replies in self._replies.values() for reply in replies]

    # The rest is the engine's side of a model, and not public.

    async def info(self) -> ModelInfo:
        return self._info

    async def send(self, request: Request) -> Reply:
        self.requests.append(request)
        scripted = self._function(request) if self._function else self._next(request)
        if inspect.isawaitable(scripted):
            scripted = await scripted
        if isinstance(scripted, BaseException):
            raise scripted
        finish: Finish = scripted.finish if isinstance(scripted, Reply) else "stop"
        message = _message(scripted, len(request.messages))
        read = sum(len(str(each.content)) for each in request.messages)
        written = len(str(message.content)) + len(str(message.tool_calls))
        tokens = Tokens(input=read // CHARS_PER_TOKEN, output=written // CHARS_PER_TOKEN)
        return Reply(message=message, finish=finish, tokens=tokens)

    def cost(self, tokens: Tokens) -> float | None:
        return None

    async def close(self) -> None:
        return None

    def _next(self, request: Request) -> Any:
        for key in (f"{request.role}:{request.task}", request.role, ""):
            if self._replies.get(key):
                return self._replies[key].pop(0)
        raise ProviderError("stop", f"The script has no reply left for the {request.role}.")


def _message(scripted: Any, position: int) -> AIMessage:
    if isinstance(scripted, Reply):
        return scripted.message
    if isinstance(scripted, str | dict):
        return AIMessage(scripted if isinstance(scripted, str) else json.dumps(scripted))
    parts: list[AIMessage] = scripted if isinstance(scripted, list) else [scripted]
    if not parts or not all(isinstance(part, AIMessage) for part in parts):
        raise ProviderError(
            "stop", f"The script gave {scripted!r}. Give text, a dict or ScriptedModel.call()."
        )
    calls = [call for part in parts for call in part.tool_calls]
    named = [{**call, "id": call["id"] or f"call_{position}_{index}"} for index, call in enumerate(calls)]
    return parts[0].model_copy(update={"tool_calls": named})
