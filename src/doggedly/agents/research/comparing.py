"""Asking a model which quotes contradict each other."""

from collections.abc import Sequence

from pydantic import BaseModel

from doggedly.agents.research.claims import label, shown
from doggedly.agents.research.prompt_budget import in_parts, is_small, prompts, room
from doggedly.agents.research.state import Claim, Evidence
from doggedly.core.context import Context


class Pair(BaseModel):
    first: int
    second: int

    def among(self, count: int) -> bool:
        return self.first != self.second and 0 < self.first <= count and 0 < self.second <= count


class Comparison(BaseModel):
    disagreements: list[Pair]


async def compare(context: Context, focus: str, claims: Sequence[Claim]) -> tuple[Evidence, str]:
    """Clashes of a figure or a "not" are found by code when the report is written, whatever happens here."""
    if len({claim["quote"] for claim in claims}) < 2 or await is_small(context, "summarizer"):
        return {}, ""

    async def ask(part: Sequence[Claim]) -> Comparison:
        text = prompts("compare", focus=focus, claims=part)
        return await context.structured("summarizer", text, Comparison, tries=2)

    parts = await in_parts(claims, size, await room(context, "summarizer", focus), ask)
    pairs = [
        [part[pair.first - 1]["quote"], part[pair.second - 1]["quote"]]
        for part, reply in parts
        if isinstance(reply, Comparison)
        for pair in reply.disagreements
        if pair.among(len(part))
    ]
    whole = len(parts) == 1 and isinstance(parts[0][1], Comparison)
    return {"disagreements": pairs}, "" if whole else "the model did not compare every pair of quotes"


def size(claim: Claim) -> int:
    return len(claim["text"]) + len(shown(claim)) + len(label(claim)) + 40
