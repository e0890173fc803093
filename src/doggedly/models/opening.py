"""Making a Model from a name, or from the user's own LangChain model."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from doggedly.base.downloads import Log
from doggedly.base.errors import DoggedlyError, missing_extra
from doggedly.base.settings import Settings
from doggedly.models.model import Model
from doggedly.models.names import PROVIDERS, name_of, parse_name, resolve_endpoint

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from doggedly.models.dialects.base import Dialect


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
