"""Asking a role for a structured answer, after it has read what it wants of a commit."""

from functools import cache
from typing import Any, TypeVar

from langchain_core.messages import AIMessage
from pydantic import BaseModel

from doggedly.base.errors import UnusableReply
from doggedly.base.text import Json
from doggedly.coding.tools import open_coding
from doggedly.models import structured
from doggedly.models.model import Reply, Tokens
from doggedly.runtime.context import Context
from doggedly.tools import loop
from doggedly.tools.loop import ActInput

M = TypeVar("M", bound=BaseModel)

_MAX_STEPS = 40
_TRIES = 3


async def can_look(context: Context, role: str) -> bool:
    profile = await context.services.gateway.info(role)
    return profile.tools and not profile.weak


async def consult(
    context: Context, role: str, prompt: str, schema: type[M], *, system: str, kit: Json, heard: int = 0
) -> tuple[M, Json]:
    """The answer, and the kit, whose `read` says what the role looked at. Raises UnusableReply."""
    start = ActInput(
        role=role, system=system, prompt=prompt, kit=kit | {"role": role}, max_steps=_MAX_STEPS, heard=heard
    )
    for _ in range(_TRIES):
        done = await _act().ainvoke(start, context=context)
        if done["outcome"] == "refused":
            raise UnusableReply(f"The {role}'s model refused. Reword the request or use another model.")
        try:
            return structured.read(
                Reply(message=AIMessage(done["answer"]), finish="stop", tokens=Tokens()), schema
            ), done["kit"]
        except ValueError as error:
            problem = str(error)
        again = f"That cannot be used: {problem}\nReply again, with only the JSON object."
        start |= {
            "prompt": again,
            "conversation": done["conversation"],
            "kit": done["kit"],
            "heard": done["heard"],
        }
    raise UnusableReply(f"The {role} gave no usable answer in {_TRIES} tries: {problem}")


@cache
def _act() -> Any:
    return loop.build(open_coding).compile()
