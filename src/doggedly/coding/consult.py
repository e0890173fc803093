"""Asking a role for a structured answer, after it has read what it wants of a commit."""

from functools import cache
from typing import Any, TypeVar

from langchain_core.messages import AIMessage
from pydantic import BaseModel

from doggedly.base.text import Json
from doggedly.coding.tools import open_coding
from doggedly.models import structured
from doggedly.models.model import Finish, Reply, Tokens
from doggedly.runtime.context import Context
from doggedly.tools import loop
from doggedly.tools.loop import ActInput

M = TypeVar("M", bound=BaseModel)

_MAX_STEPS = 40


async def can_look(context: Context, role: str) -> bool:
    profile = await context.services.gateway.info(role)
    return profile.tools and not profile.weak


async def consult(
    context: Context, role: str, prompt: str, schema: type[M], *, system: str, kit: Json, heard: int = 0
) -> tuple[M, Json]:
    """Return a role's answer, and the kit, whose `read` says what it looked at. Raises UnusableReply."""
    start = ActInput(
        role=role, system=system, prompt=prompt, kit=kit | {"role": role}, max_steps=_MAX_STEPS, heard=heard
    )

    async def send(correction: str | None) -> Reply:
        start["prompt"] = correction or prompt
        done = await _act().ainvoke(start, context=context)
        start["conversation"], start["kit"], start["heard"] = done["conversation"], done["kit"], done["heard"]
        finish: Finish = "refusal" if done["outcome"] == "refused" else "stop"
        return Reply(message=AIMessage(done["answer"]), finish=finish, tokens=Tokens())

    return await structured.until_valid(role, schema, send), start["kit"]


@cache
def _act() -> Any:
    return loop.build(open_coding).compile()
