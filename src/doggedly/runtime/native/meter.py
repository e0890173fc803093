"""Stores and budgets the calls that a user's node makes with a model of its own.

The request goes out as the user wrote it: it is not shortened, retried or normalised.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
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

from doggedly.base.errors import Broken, DoggedlyError, ProviderError
from doggedly.base.text import CHARS_PER_TOKEN, Json, digest, storable_json
from doggedly.models import limits, normalize
from doggedly.models.failures import may_be_billed, status_of, words_of
from doggedly.models.model import ModelInfo, Reply, Request, Tokens
from doggedly.models.names import Name
from doggedly.runtime.budget import OverBudget, Reservation, unpriced
from doggedly.runtime.idempotency import checkpoint
from doggedly.runtime.journal import pause, plain
from doggedly.runtime.native import workers
from doggedly.runtime.native.scope import SCOPE, wait_for
from doggedly.runtime.services import Services
from doggedly.runtime.storage import ledger
from doggedly.runtime.storage.records import Records

T = TypeVar("T")
GC = SimpleNamespace(collecting=False)


@dataclass(frozen=True, kw_only=True)
class Asked:
    name: Name
    prompt: Any
    options: Json
    output: int
    """The most tokens that the reply can have."""
    task: str | None = None
    """Sets other kinds of call apart from a chat model's, in the run's usage and in a replay."""


@dataclass(frozen=True)
class Refusal:
    """An HTTP response with an error's status, which the node's SDK will retry or raise."""

    status: int


@dataclass(frozen=True, kw_only=True)
class _Sent:
    key: str
    name: Name
    request: Request
    held: Reservation
    pending: ledger.Entry
    failures: list[tuple[object, str]]
    spare_keys: list[str]


@dataclass(frozen=True)
class MeteredCall:
    """A call whose reply is either `stored`, or which the caller sends and then must `finish` or `fail`."""

    services: Services
    sent: _Sent | None = None
    stored: AIMessage | None = None
    key: str = ""

    async def read_past_its_end(self) -> NoReturn:
        """Restart the node with a new reply, because it reads more of a stream than was stored."""
        scope, services = SCOPE.get(), self.services
        assert scope
        if (services.context.settings.model or "").startswith("replay:"):
            raise Broken("The recording has only the start of a stream that the graph reads further.")
        await services.database.write(lambda sql: ledger.abandon(sql, scope.run.run_id, self.key))
        scope.run.again = True
        pause("A stream is asked for again.")

    async def finish(self, message: BaseMessage | Refusal) -> None:
        if isinstance(message, Refusal):
            return await self._drop(message, f"HTTP {message.status}", billed=False)
        sent, whole = self.sent, message_chunk_to_message(message)
        assert sent
        whole = whole if isinstance(whole, AIMessage) else AIMessage(whole.content)
        tokens = normalize.tokens_of(whole, sent.request)
        cost = limits.cost(sent.name, tokens, self.services.context.settings)
        reply = Reply(message=whole, finish=normalize.finish_of(whole), tokens=tokens)
        try:
            await self.services.accounts.finish(sent.pending, sent.key, reply, cost)
        finally:
            self.services.budget_tracker.release(sent.held)

    async def fail(self, error: BaseException, *, begun: bool = False) -> None:
        # A client that cannot parse a paid reply raises ValueError, or an error with the `completion`.
        unusable = isinstance(error, ValueError) or hasattr(error, "completion")
        if type(error) is ValueError and status_of(error):  # but it also raises a stream's error event so
            unusable = False
        stopped = isinstance(error, GraphBubbleUp) or not isinstance(error, Exception)
        billed = begun or stopped or unusable or may_be_billed(error)
        reason = None
        if isinstance(error, Exception) and not (stopped or unusable):
            reason = f"{type(error).__name__}: {words_of(error)}"
        await self._drop(error, reason, billed=billed)

    async def _drop(self, cause: object, reason: str | None, *, billed: bool) -> None:
        sent, accounts = self.sent, self.services.accounts
        assert sent
        # A retry takes over the key, so that its reply is found at the first try after a restart.
        sent.spare_keys.append(sent.key)
        if reason:
            sent.failures.append((cause, f"{sent.name} failed in `{sent.request.role}` ({reason})."))
        try:
            await (accounts.abandon if billed else accounts.discard)(sent.pending)
        finally:
            self.services.budget_tracker.release(sent.held)


class Meter:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._settings = services.context.settings
        self._failures: list[tuple[object, str]] = []
        self._spare_keys: dict[str, list[str]] = {}
        self._streams: dict[int, tuple[MeteredCall, Callable[[], BaseMessage]]] = {}

    async def open(self, asked: Asked, *, may_wait: bool = True) -> MeteredCall:
        services, name, output = self._services, asked.name, asked.output
        if services.closed:
            raise Broken("The run has stopped, so its node may make no more model calls.")
        messages, options = _messages(asked.prompt), _json(asked.options)
        content = ("direct", str(name), [_said(message) for message in messages], options)
        scope = SCOPE.get()
        spare_keys = self._spare_keys.setdefault(digest([scope and scope.name, content]), [])
        try:
            key = spare_keys.pop()
        except IndexError:
            key = services.keys.next(*content)
        if stored := await services.accounts.find(key):
            return MeteredCall(services, stored=stored.message, key=key)
        conversation = await Records(services.database).extend(None, messages)
        role = str(get_config()["metadata"].get("langgraph_node", "graph"))
        tools = [tool for tool in options.get("tools") or () if isinstance(tool, dict)]
        request = Request(
            role=role,
            task=asked.task,
            messages=messages,
            prompt=conversation.head,
            tools=tools,
            max_output=output,
        )
        if (self._settings.model or "").startswith("replay:"):
            held = await self._reserve(name, 0, 0, may_wait=may_wait)
            try:
                return MeteredCall(services, stored=await self._from_recording(key, request, held))
            finally:
                services.budget_tracker.release(held)
        if services.hint:
            await services.accounts.notice("The hint does not reach a model that the graph calls itself.")
        size = (conversation.chars + len(json.dumps(options))) // CHARS_PER_TOKEN
        held = await self._reserve(name, size, output, may_wait=may_wait)
        info = ModelInfo(name=str(name), window=size + 2 * output + 1024, max_output=output, tools=True)
        pending = await services.accounts.begin(request, info, held, checkpoint())
        sent = _Sent(
            key=key,
            name=name,
            request=request,
            held=held,
            pending=pending,
            failures=self._failures,
            spare_keys=spare_keys,
        )
        return MeteredCall(services, sent)

    @contextmanager
    def handing_out(self, call: MeteredCall, so_far: Callable[[], BaseMessage]) -> Iterator[None]:
        """Wrap the yield of a chunk. If the node asks for no more, what it has read is stored."""
        self._streams[id(call)] = call, so_far
        try:
            yield
        except GeneratorExit:
            # Blocking, so that no event loop can end between a stream's closing and its storing.
            # The collector may have interrupted code that holds a lock, so it leaves this to `end_streams`.
            if not GC.collecting:
                wait_for(self._end_stream(id(call)))
            raise
        except BaseException:
            self._streams.pop(id(call), None)
            raise
        self._streams.pop(id(call), None)

    async def end_streams(self) -> None:
        """Store the streams that nodes left, which Python's collector might close too late."""
        for key in list(self._streams):
            await self._end_stream(key)

    async def _end_stream(self, key: int) -> None:
        if stream := self._streams.pop(key, None):
            await stream[0].finish(stream[1]())

    def why_failed(self, error: Exception) -> str | None:
        """Return the reason if this error came from a request to a model, and not from the graph's code."""
        if isinstance(error.__cause__, DoggedlyError):  # an SDK takes ours for a lost connection
            return str(error.__cause__)
        causes = (error, error.__cause__, Refusal(getattr(error, "status_code", 0)))
        return next((reason for failure, reason in self._failures if failure in causes), None)

    async def in_time(self, work: Awaitable[T]) -> T:
        try:
            async with self._services.budget_tracker.deadline():
                return await work
        except OverBudget as over:
            self._pause(over)

    async def report_thread(self, model: str) -> None:
        await self._services.accounts.notice(
            f"{model} was called from a thread that cannot be traced to a node, so that call is in no budget "
            "or total. If it works for the graph, give it its jobs through a pool or a queue.Queue."
        )

    async def _reserve(self, name: Name, size: int, output: int, *, may_wait: bool) -> Reservation:
        def price(tokens: Tokens) -> float | None:
            return limits.cost(name, tokens, self._settings)

        if self._settings.max_cost is not None and price(Tokens(input=1)) is None:
            raise unpriced(str(name))
        try:
            return await self._services.budget_tracker.reserve(size, output, price, wait=may_wait)
        except OverBudget as over:
            self._pause(over)

    def _pause(self, over: OverBudget) -> NoReturn:
        workers.note_pause(over.question)
        pause(over.question.approval.question, over.question)

    async def _from_recording(self, key: str, request: Request, held: Reservation) -> AIMessage:
        """Take the reply from the recording, since a replay reaches no model, not even the graph's own."""
        services = self._services
        model = services.role_models.for_role(request.role)
        request = replace(request, index=await services.gateway.next_index(request.role, request.task))
        if (scope := SCOPE.get()) and scope.run.recording:
            request = replace(request, index=scope.run.recording.index(request, scope.branch))
        try:
            reply = await model.send(request)
        except ProviderError as error:
            raise Broken(str(error)) from None
        pending = await services.accounts.begin(request, await model.info(), held, checkpoint())
        return (await services.accounts.finish(pending, key, reply, 0.0)).message


def _messages(prompt: Any) -> list[BaseMessage]:
    """Convert a prompt to messages of plain JSON, without the ids that differ each time a node runs."""
    given = prompt.to_messages() if isinstance(prompt, PromptValue) else prompt
    messages = convert_to_messages([given] if isinstance(given, str) else given)
    bare = [message_chunk_to_message(message).model_copy(update={"id": None}) for message in messages]
    return messages_from_dict([plain(message_to_dict(message)) for message in bare])


def _said(message: BaseMessage) -> list[Any]:
    return [message.type, message.content, getattr(message, "tool_calls", None)]


def _json(options: Json) -> Json:
    """Convert options to JSON. An object becomes its class's name, since its text may hold its address."""

    def name(value: Any) -> str:
        return (value if isinstance(value, type) else type(value)).__name__

    found: Json = storable_json(to_jsonable_python(options, fallback=name, bytes_mode="base64"))
    return found
