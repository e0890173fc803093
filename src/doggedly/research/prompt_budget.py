"""Fitting a request to the model that will get it."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from doggedly.base.errors import UnusableReply, WindowOverflow
from doggedly.runtime.context import Context
from doggedly.runtime.prompts import Prompts

T = TypeVar("T")
R = TypeVar("R")

prompts = Prompts("doggedly.research")

_INSTRUCTIONS = 2500
_MAX_PART = 60_000


async def is_small(context: Context, role: str) -> bool:
    """Tell whether a role's model is weak: it copies quotes badly and plans worse than a plain search."""
    return (await context.services.gateway.info(role)).weak


async def room(context: Context, role: str, question: str, *, most: int = _MAX_PART) -> int:
    """How many characters of evidence one prompt can take."""
    info = await context.services.gateway.info(role)
    return min(most, max(500, info.prompt_chars - _INSTRUCTIONS - len(question)))


async def in_parts(
    items: Sequence[T], size: Callable[[T], int], limit: int, ask: Callable[[Sequence[T]], Awaitable[R]]
) -> list[tuple[Sequence[T], R | UnusableReply]]:
    """Ask about every item. A part is halved when it, or its reply, does not fit."""
    if len(items) < 2 or sum(map(size, items)) <= limit:
        try:
            return [(items, await ask(items))] if items else []
        except UnusableReply as error:
            if len(items) < 2 or not (isinstance(error, WindowOverflow) or "cut off" in str(error)):
                return [(items, error)]
    half = len(items) // 2
    return [*await in_parts(items[:half], size, limit, ask), *await in_parts(items[half:], size, limit, ask)]
