"""The `local` provider. A model is loaded once a process, and one reply is written at a time."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from langchain_core.messages import AIMessage

from doggedly.base.downloads import Log
from doggedly.base.errors import ProviderError
from doggedly.base.settings import Settings
from doggedly.base.text import one_line, storable
from doggedly.models import limits
from doggedly.models.failures import no_tools
from doggedly.models.limits import UNKNOWN_WINDOW, Limits, model_info, room_for_reply
from doggedly.models.local.generation import Network, Writer
from doggedly.models.model import ModelInfo, Reply, Request, Tokens
from doggedly.models.names import Name
from doggedly.models.schemas import with_schema_in_prompt

T = TypeVar("T")

_ROLES = {"system": "system", "ai": "assistant"}
_writing = ThreadPoolExecutor(1, thread_name_prefix="local-model")
_loads: dict[tuple[str, str], Future[Any]] = {}
_loads_lock = threading.Lock()


class LocalModel:
    def __init__(
        self,
        name: Name,
        settings: Settings,
        network: Callable[[str], Network] | None = None,
        log: Log | None = None,
    ) -> None:
        self._name = name
        self._settings = settings
        self._network = network or self._torch_network
        self._log = log

    async def info(self) -> ModelInfo:
        """Fetches the configuration and the tokenizer, but not the weights."""
        trained = (await self._writer()).network.window
        window = min(self._settings.window or UNKNOWN_WINDOW, trained)
        return model_info(str(self._name), Limits(window=window, tools=False, fixed=True), self._settings)

    async def send(self, request: Request) -> Reply:
        if request.tools:
            raise no_tools(str(self._name))
        info, writer = await self.info(), await self._writer()
        await self._once("weights", writer.network.load_weights)
        cancelled = threading.Event()
        try:
            return await asyncio.wrap_future(_writing.submit(_reply, writer, request, info, cancelled))
        except ProviderError:
            raise
        except Exception as error:
            raise ProviderError("stop", f"{self._name} failed ({_cause(error)}).") from None
        finally:
            cancelled.set()

    def cost(self, tokens: Tokens) -> float | None:
        return limits.cost(self._name, tokens, self._settings)

    async def close(self) -> None:
        """Do nothing, so that the weights stay loaded for the next run."""

    def _torch_network(self, name: str) -> Network:
        from doggedly.models.local.network import TorchNetwork

        return TorchNetwork(name, self._log)

    async def _writer(self) -> Writer:
        return await self._once("tokenizer", lambda: Writer(self._network(self._name.model)))

    async def _once(self, part: str, load: Callable[[], T]) -> T:
        """Load a part once, or again if it failed, in a daemon thread so that Ctrl-C need not wait for it."""
        key = (self._name.model, part)
        with _loads_lock:
            future = _loads.get(key)
            if future is None or (future.done() and future.exception()):
                future = _loads[key] = Future()
                future.set_running_or_notify_cancel()  # one waiter's cancellation must not reach the others
                threading.Thread(target=_fill, args=(future, load), daemon=True).start()
        try:
            loaded: T = await asyncio.wrap_future(future)
        except Exception as error:
            raise ProviderError(
                "stop",
                f"Cannot load {self._name} ({_cause(error)}). Name a chat model on the Hugging Face Hub, "
                "or a folder that holds one; the first use needs the network and room on the disk.",
            ) from None
        return loaded


def _fill(future: Future[T], load: Callable[[], T]) -> None:
    try:
        future.set_result(load())
    except Exception as error:
        future.set_exception(error)


def _cause(error: Exception) -> str:
    return one_line(f"{type(error).__name__}: {error}", 300).rstrip(".")


def _reply(writer: Writer, request: Request, info: ModelInfo, cancelled: threading.Event) -> Reply:
    network = writer.network
    grammar = network.grammar(request.schema) if request.schema else None
    messages = request.messages
    if request.schema and grammar is None:
        messages = with_schema_in_prompt(messages, request.schema)
    prompt = network.encode(
        [
            {"role": _ROLES.get(message.type, "user"), "content": storable(message.text)}
            for message in messages
        ]
    )
    limit = room_for_reply(info, len(prompt), request.max_output)
    written = writer.write(prompt, limit, request.temperature or 0, grammar, cancelled.is_set)
    filled = written.finish == "length" and limit < request.max_output
    return Reply(
        message=AIMessage(network.decode(written.tokens)),
        finish="overflow" if filled else written.finish,
        tokens=Tokens(input=len(prompt), output=len(written.tokens), cache_read=written.reused),
    )
