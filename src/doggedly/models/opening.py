"""Making a Model from a name or from the user's LangChain model, and choosing one if none is named."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from doggedly.base.downloads import Log
from doggedly.base.errors import DoggedlyError, ProviderError, missing_extra
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.models.model import Model
from doggedly.models.names import PROVIDERS, first_set, name_of, parse_name, resolve_endpoint

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from doggedly.models.dialects.base import Dialect

_MAX_CANDIDATES = 20


def local_installed() -> bool:
    return all(find_spec(package) for package in ("torch", "transformers", "llguidance"))


def check_name(name: str, settings: Settings) -> None:
    """Raises DoggedlyError for whatever can be known to be wrong without asking a server."""
    parsed = parse_name(name)
    if parsed.provider == "replay":
        from doggedly.models.replay import load_recording

        load_recording(Path(parsed.model))
    elif parsed.provider != "local":
        if (extra := PROVIDERS[parsed.provider].extra) and not find_spec(extra[1]):
            raise missing_extra(extra[0], f"The model {parsed}")
        resolve_endpoint(parsed.provider, settings)
    elif not local_installed():
        raise missing_extra("local", f"The model {parsed}")


def open_model(name: str, settings: Settings, *, role: str | None = None, log: Log | None = None) -> Model:
    """Make a Model, loading and contacting nothing before its first use. Only a recording uses `role`."""
    parsed = parse_name(name)
    if parsed.provider == "replay":
        from doggedly.models.replay import ReplayModel

        return ReplayModel(parsed, settings, role)
    check_name(name, settings)
    if parsed.provider == "local":
        from doggedly.models.local.model import LocalModel

        return LocalModel(parsed, settings, log=log)

    from doggedly.models.chat import ChatModel

    endpoint = resolve_endpoint(parsed.provider, settings)

    def connect() -> Dialect:
        make = resolve_name(f"doggedly.models.dialects.{PROVIDERS[parsed.provider].dialect}")
        dialect: Dialect = make(parsed.model, endpoint, settings)
        return dialect

    return ChatModel(parsed, settings, connect, endpoint)


def wrap_chat_model(chat: BaseChatModel, settings: Settings) -> Model:
    """Wrap the user's model. It keeps its endpoint, key and sampling, and stays open after `close`."""
    from langchain_core.language_models import BaseChatModel

    from doggedly.models.chat import ChatModel
    from doggedly.models.dialects.wrapped import Wrapped

    if not isinstance(chat, BaseChatModel):
        raise DoggedlyError(
            f"A model is a name such as ollama:qwen3, or a LangChain chat model, not {type(chat).__name__}. "
            "Pass the chat model itself, without bind() or with_retry()."
        )
    return ChatModel(name_of(chat), settings, lambda: Wrapped(chat, settings), None)


async def find_model(settings: Settings) -> tuple[str, str]:
    """Find a model by the keys that are set or on this machine. Returns its name, and why it was chosen."""
    if settings.base_url or settings.endpoints.keys() - {"ollama"}:
        raise DoggedlyError(
            "An endpoint is set, but no model. Name the one that it serves: --model openai:NAME for an "
            "OpenAI-compatible server, or ollama:NAME."
        )
    if found := _by_key(("anthropic", "openai", "deepseek")):
        return found
    if (settings.endpoints or os.environ.get("OLLAMA_HOST") != "") and (found := await _ollama(settings)):
        return found
    if local_installed():
        return f"local:{PROVIDERS['local'].suggested}", "the `local` extra is installed"
    # Last, so that whoever has used a model on their own machine does not find their code sent away.
    if found := _by_key(("gemini", "openrouter", "mistral", "groq")):
        return found
    raise DoggedlyError(
        "No model was found. Do one of these, or name one with --model provider:name:\n"
        "  - set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or another provider's key\n"
        "  - start Ollama and install a chat model: ollama pull qwen3\n"
        "  - run a small model in this process: in doggedly's checkout, pip install '.[local]'"
    )


def _by_key(providers: tuple[str, ...]) -> tuple[str, str] | None:
    for provider in providers:
        # That one is as likely to be for another of Google's services.
        variables = tuple(name for name in PROVIDERS[provider].key_variables if name != "GOOGLE_API_KEY")
        if variable := first_set(variables):
            return f"{provider}:{PROVIDERS[provider].suggested}", f"{variable} is set"
    return None


async def _ollama(settings: Settings) -> tuple[str, str] | None:
    """Pick Ollama's newest chat model, preferring one with tools. Never a cloud one, which is not local."""
    from doggedly.models.probe import Probe

    endpoint = resolve_endpoint("ollama", settings)
    usable: list[tuple[bool, str]] = []
    try:
        async with Probe(endpoint) as probe:
            listed = (await probe.ask(f"{endpoint.root}/api/tags")).get("models")
            names = [_local_name(entry) for entry in listed] if isinstance(listed, list) else []
            for name in [name for name in names if name][:_MAX_CANDIDATES]:
                shown = await probe.ask(f"{endpoint.root}/api/show", {"model": name})
                able = shown.get("capabilities") or ([] if "embed" in name else ["completion"])
                if "completion" in able:
                    usable.append(("tools" in able, name))
    except ProviderError:
        return None
    if not usable:
        return None
    _, name = max(usable, key=lambda candidate: candidate[0])
    return f"ollama:{name}", f"Ollama is running at {endpoint.shown}"


def _local_name(entry: Json) -> str:
    if not isinstance(entry, dict) or entry.get("remote_host"):
        return ""
    name = str(entry.get("name") or entry.get("model") or "")
    return "" if name.endswith((":cloud", "-cloud")) else name
