"""An assistant's answer: the `act` loop, then checks of what it says, and one more try if they object."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import cast

from langgraph.graph import StateGraph

from doggedly.base.secrets import MASKS
from doggedly.base.text import Json, one_line
from doggedly.documents.search import short_path
from doggedly.runtime.context import Context
from doggedly.tools import loop
from doggedly.tools.assistant import Result, check_quotes, embed_documents, open_toolbox, results_of
from doggedly.tools.loop import ActInput, ActOutput, ActState


def build() -> StateGraph[ActState, Context, ActInput, ActOutput]:
    return loop.build(open_toolbox)


_ACT = build().compile()

_AGAIN = (
    "This is an automatic check, which the reader does not see. Your reply was not sent.\n{problems}\n"
    "Use a tool where one can put that right, or leave it out. Then write the whole reply again."
)
_DROPPED = (
    "This is an automatic note. An earlier request was stopped after these calls. Do not repeat them.\n"
    "{calls}\n\nThe new message:\n{prompt}"
)


@dataclass
class Answered:
    done: ActOutput
    results: list[Result]
    succeeded: list[str]
    """The tools that worked, in either try."""
    steps: int
    quotes: list[Json] = field(default_factory=list)
    """Each has the `quote`, and the `source` and `title` of a document that holds it."""
    unverified: list[str] = field(default_factory=list)
    """The quotations that no document holds."""
    problems: list[str] = field(default_factory=list)
    """What the checks still object to."""


Check = Callable[[Answered], Awaitable[Sequence[str]]]


async def answer(context: Context, work: ActInput, *, said: str = "", check: Check | None = None) -> Answered:
    """Get a checked answer, which may also quote `said`. Safe to replay: each try has its own checkpoints."""
    if docs := work["kit"].get("extras", {}).get("docs"):
        await embed_documents(context, docs)
    if dropped := await context.services.journal.dropped_effects():
        work = work.copy()
        work["prompt"] = _DROPPED.format(calls="\n".join(map(_effect_line, dropped)), prompt=work["prompt"])
    first = await _attempt(context, work, None, said, check)
    if not first.problems:
        return first
    problems = "\n".join(f"- {problem}" for problem in first.problems)
    await context.emit("retry", f"{work.get('about', '')}The reply was held back.\n{problems}")
    again = work.copy()
    again["prompt"] = _AGAIN.format(problems=problems)
    again["conversation"], again["kit"] = first.done["conversation"], first.done["kit"]
    return await _attempt(context, again, first, f"{said}\n{work['prompt']}", check)


def _effect_line(effect: Json) -> str:
    match effect["outcome"]:
        case {"result": result}:
            return f"- {effect['name']} returned: {one_line(str(result), 500)}"
        case {"error": error}:
            return f"- {effect['name']} failed: {one_line(error, 500)}"
    return f"- {effect['name']} was cut off, and may have taken effect."


async def _attempt(
    context: Context, work: ActInput, earlier: Answered | None, said: str, check: Check | None
) -> Answered:
    done = cast(ActOutput, await _ACT.ainvoke(work, context=context))
    extras = done["kit"].get("extras", {})
    found = Answered(
        done=done,
        results=await results_of(context, extras.get("results")),
        succeeded=sorted({*done["succeeded"], *(earlier.succeeded if earlier else ())}),
        steps=done["steps"] + (earlier.steps if earlier else 0),
    )
    if done["outcome"] != "answered":
        return found
    if docs := extras.get("docs"):
        asked = "" if earlier else work["prompt"]  # a second prompt repeats what was made up
        known = "\n".join([said, asked, work["system"], *(result["text"] for result in found.results)])
        await _check_quotes(context, docs, known, found)
    if MASKS.search(done["answer"]) and check:
        found.problems.append("It has a mask, which stands for a secret. Leave that out.")
    found.problems += await check(found) if check else []
    return found


async def _check_quotes(context: Context, docs: Sequence[str], known: str, found: Answered) -> None:
    checked = await check_quotes(context.services.sources, docs, found.done["answer"], said=known)
    for quote, passage in checked.items():
        if passage:
            source = short_path(passage.location, docs)
            found.quotes.append({"quote": quote, "source": source, "title": passage.title})
        else:
            found.unverified.append(quote)
            found.problems.append(f"No document has the quoted words: {one_line(quote, 300)}")
