"""The ledger and the budget for a call that a user's node makes with a chat model of its own.

The request goes out as the user wrote it: it is not shortened, retried or normalised.
"""

import json
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    convert_to_messages,
    message_chunk_to_message,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.prompt_values import PromptValue
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from pydantic_core import to_jsonable_python

from doggedly.core.errors import Broken, ProviderError
from doggedly.core.ports.models import ModelInfo, Reply, Request, Tokens
from doggedly.core.run import Json
from doggedly.core.text import CHARS_PER_TOKEN, storable_json
from doggedly.engine.budget import OverBudget, Reservation, unpriced
from doggedly.engine.idempotency import checkpoint
from doggedly.engine.journal import pause, plain
from doggedly.engine.wiring import RunServices
from doggedly.models import messages as replies
from doggedly.models import prices
from doggedly.models.failures import may_be_billed, words_of
from doggedly.models.names import Name, name_of
from doggedly.storage import ledger
from doggedly.storage.records import StoredRecords

T = TypeVar("T")

# What is set aside for the reply of a model that has no output limit.
_USUAL_OUTPUT = 4096
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
# The options that do not reach the model.
_BOOKKEEPING = ("callbacks", "tags", "metadata", "run_name", "run_id", "ls_structured_output_format")


@dataclass(frozen=True, kw_only=True)
class _Sent:
    key: str
    name: Name
    request: Request
    held: Reservation
    pending: ledger.Entry
    failures: list[tuple[Exception, str]]


@dataclass(frozen=True)
class MeteredCall:
    """Either the reply is `stored`, or the caller sends the request and then calls `finish` or `fail`."""

    services: RunServices
    sent: _Sent | None = None
    stored: AIMessage | None = None

    async def finish(self, message: BaseMessage) -> None:
        sent, whole = self.sent, message_chunk_to_message(message)
        assert sent
        whole = whole if isinstance(whole, AIMessage) else AIMessage(whole.content)
        tokens = replies.tokens_of(whole, sent.request)
        cost = prices.cost(sent.name, tokens, self.services.context.settings)
        reply = Reply(message=whole, finish=replies.finish_of(whole), tokens=tokens)
        try:
            await self.services.accounts.finish(sent.pending, sent.key, reply, cost)
        finally:
            self.services.budget_tracker.release(sent.held)

    async def fail(self, error: BaseException, *, begun: bool = False) -> None:
        sent, accounts = self.sent, self.services.accounts
        assert sent
        # A client that cannot parse a paid reply raises ValueError, or an error with the `completion`.
        unusable = isinstance(error, ValueError) or hasattr(error, "completion")
        stopped = isinstance(error, GraphBubbleUp) or not isinstance(error, Exception)
        billed = begun or stopped or unusable or may_be_billed(error)
        if isinstance(error, Exception) and not (stopped or unusable):
            where = f"{sent.name} failed in `{sent.request.role}`"
            sent.failures.append((error, f"{where} ({type(error).__name__}: {words_of(error)})."))
        try:
            await (accounts.abandon if billed else accounts.discard)(sent.pending)
        finally:
            self.services.budget_tracker.release(sent.held)


class Meter:
    def __init__(self, services: RunServices) -> None:
        self._services = services
        self._settings = services.context.settings
        self.refused = False
        """A call was not sent, for want of budget."""
        self._failures: list[tuple[Exception, str]] = []

    async def open(self, chat: Any, prompt: Any, options: Json, *, may_wait: bool = True) -> MeteredCall:
        services, name = self._services, name_of(chat)
        if services.closed:
            raise Broken("The run has stopped, so its node may make no more model calls.")
        messages = _messages(prompt)
        options = _json({key: value for key, value in options.items() if key not in _BOOKKEEPING})
        key = services.keys.next("direct", str(name), [_said(message) for message in messages], options)
        if stored := await services.accounts.find(key):
            return MeteredCall(services, stored=stored.message)
        conversation = await StoredRecords(services.database).extend(None, messages)
        role = str(get_config()["metadata"].get("langgraph_node", "graph"))
        limits = [options.get(each) or getattr(chat, each, None) for each in _OUTPUT_LIMITS]
        output = next((limit for limit in limits if isinstance(limit, int) and limit > 0), _USUAL_OUTPUT)
        tools = [tool for tool in options.get("tools") or () if isinstance(tool, dict)]
        request = Request(
            role=role, messages=messages, prompt=conversation.head, tools=tools, max_output=output
        )
        if (self._settings.model or "").startswith("replay:"):
            return MeteredCall(services, stored=await self._from_recording(key, request))
        if services.hint:
            await services.accounts.notice("The hint does not reach a model that the graph calls itself.")
        size = (conversation.chars + len(json.dumps(options))) // CHARS_PER_TOKEN
        held = await self._reserve(name, size, output, may_wait=may_wait)
        info = ModelInfo(name=str(name), window=size + 2 * output + 1024, max_output=output, tools=True)
        pending = await services.accounts.begin(request, info, held, checkpoint())
        sent = _Sent(key=key, name=name, request=request, held=held, pending=pending, failures=self._failures)
        return MeteredCall(services, sent)

    def why_failed(self, error: Exception) -> str | None:
        """If it is the error of a request to a model, and not of the graph's own code."""
        return next((reason for failure, reason in self._failures if failure is error), None)

    async def in_time(self, work: Awaitable[T]) -> T:
        try:
            async with self._services.budget_tracker.deadline():
                return await work
        except OverBudget as over:
            self._pause(over)

    async def report_unmetered(self, model: str) -> None:
        await self._services.accounts.notice(
            f"The graph called {model} in a way that cannot be metered. That call is in no budget or total."
        )

    async def report_thread(self, model: str) -> None:
        await self._services.accounts.notice(
            f"{model} was called from a thread that cannot be traced to a node, so that call is in no budget "
            "or total. If the graph starts such threads, use LangChain's ContextThreadPoolExecutor."
        )

    async def _reserve(self, name: Name, size: int, output: int, *, may_wait: bool) -> Reservation:
        def price(tokens: Tokens) -> float | None:
            return prices.cost(name, tokens, self._settings)

        if self._settings.max_cost is not None and price(Tokens(input=1)) is None:
            raise unpriced(str(name))
        try:
            return await self._services.budget_tracker.reserve(size, output, price, wait=may_wait)
        except OverBudget as over:
            self._pause(over)

    def _pause(self, over: OverBudget) -> NoReturn:
        self.refused = True
        pause(over.question.approval.question, over.question)

    async def _from_recording(self, key: str, request: Request) -> AIMessage:
        """A replay reaches no model, the graph's own included."""
        services = self._services
        model = services.role_models.for_role(request.role)
        try:
            reply = await model.send(
                replace(request, index=await services.gateway.next_index(request.role, None))
            )
        except ProviderError as error:
            raise Broken(str(error)) from None
        nothing = Reservation(input=0, output=0, cost=0.0)
        pending = await services.accounts.begin(request, await model.info(), nothing, checkpoint())
        return (await services.accounts.finish(pending, key, reply, 0.0)).message


def _messages(prompt: Any) -> list[BaseMessage]:
    """As plain JSON, and without the ids that differ each time that a node runs."""
    given = prompt.to_messages() if isinstance(prompt, PromptValue) else prompt
    messages = convert_to_messages([given] if isinstance(given, str) else given)
    bare = [message_chunk_to_message(message).model_copy(update={"id": None}) for message in messages]
    return messages_from_dict([plain(message_to_dict(message)) for message in bare])


def _said(message: BaseMessage) -> list[Any]:
    return [message.type, message.content, getattr(message, "tool_calls", None)]


def _json(options: Json) -> Json:
    """An object is named by its class, because its text may hold its address."""

    def name(value: Any) -> str:
        return (value if isinstance(value, type) else type(value)).__name__

    found: Json = storable_json(to_jsonable_python(options, fallback=name, bytes_mode="base64"))
    return found
