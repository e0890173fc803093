"""What a graph keeps outside its state, so that state stays small."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


@dataclass(frozen=True, kw_only=True)
class Conversation:
    """Stored messages. They can only be added to, which Claude requires and provider caches reward."""

    head: str
    """Names the whole conversation; keep this in state."""
    messages: tuple[BaseMessage, ...]
    chars: int


class Records(Protocol):
    """Content-addressed, so writing again on a replay is harmless and a fork shares everything."""

    async def put(self, value: Any) -> str:
        """Store a JSON value and return its key."""

    async def get(self, key: str) -> Any: ...

    async def remember(self, name: str, value: Any) -> None:
        """Keep a JSON value under a name that all runs share."""

    async def recall(self, name: str) -> Any | None: ...

    async def conversation(self, head: str) -> Conversation: ...

    async def extend(self, head: str | None, messages: Sequence[BaseMessage]) -> Conversation:
        """The conversation at `head`, or a new one, with these messages added."""
