"""What can be done with one ticket, alone or as a row of a batch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from doggedly.agents.triage.desk import PERSON, Desk
from doggedly.agents.triage.routing import Router, prompts
from doggedly.agents.triage.state import Setup, TriageUpdate
from doggedly.core.context import Context
from doggedly.core.text import clip, one_line, storable
from doggedly.loops.act import graph as act
from doggedly.loops.act.state import ActInput
from doggedly.tools.kit import open_kit

ACT = act.build(open_kit).compile()

_GAVE_UP = {"capped": "ran out of steps", "stuck": "kept repeating itself", "refused": "refused"}


async def router(context: Context, setup: Setup) -> Router:
    """Built once a drive: it indexes every example."""

    @asynccontextmanager
    async def opened() -> AsyncIterator[Router]:
        yield Router(Desk.model_validate_json(await context.services.records.get(setup["desk"])))

    return await context.services.keep(f"desk:{setup['desk']}", opened)


async def route(context: Context, setup: Setup, text: str) -> TriageUpdate:
    choice = await (await router(context, setup)).choose(context, text)
    summary = one_line(text, 200) if choice.route == PERSON else ""
    return {"route": choice.route, "routed_by": choice.by, "reply": "", "summary": summary}


async def answer(
    context: Context, setup: Setup, text: str, name: str, *, head: str | None = None, about: str = ""
) -> TriageUpdate:
    """A route that does not reach an answer hands over, and the customer never sees its summing up."""
    desk = (await router(context, setup)).desk
    room = (await context.services.gateway.info("assistant")).prompt_chars
    work = ActInput(
        role="assistant",
        system=prompts("assistant", desk=desk, name=name, route=desk.routes[name]),
        prompt=clip(text, room // 2),
        kit=desk.routes[name].kit(setup["folder"]),
        max_steps=desk.max_steps,
        conversation=head,
        about=about,
    )
    done = await ACT.ainvoke(work, context=context)
    kept: TriageUpdate = {"handler": name, "conversation": done["conversation"]}
    if done["outcome"] == "answered":
        return {**kept, "route": name, "reply": done["answer"], "summary": ""}
    summary = f"The route `{name}` {_GAVE_UP[done['outcome']]}. {done['answer']}"
    return {**kept, "route": PERSON, "reply": desk.person_reply, "summary": summary}


async def hand_over(context: Context, setup: Setup, text: str) -> TriageUpdate:
    room = (await context.services.gateway.info("summarizer")).prompt_chars
    reply = await context.complete("summarizer", prompts("summary", ticket=clip(text, room // 2)))
    summary = storable(reply.text.strip()) if reply.finish == "stop" else ""
    desk = (await router(context, setup)).desk
    return {"reply": desk.person_reply, "summary": clip(summary, 2000) or one_line(text, 200)}
