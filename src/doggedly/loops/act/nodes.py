"""The steps of the loop."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langgraph.runtime import Runtime

from doggedly.core.context import Context
from doggedly.core.errors import WindowOverflow
from doggedly.core.ports.models import PROBLEM, Reply
from doggedly.core.ports.records import Conversation
from doggedly.core.run import Json
from doggedly.core.text import clip, digest, plural, storable
from doggedly.core.tool import Toolbox
from doggedly.loops.act import dialects, routes, window
from doggedly.loops.act.calls import Caller
from doggedly.loops.act.dialects import Dialect, prompts
from doggedly.loops.act.state import ActState, ActUpdate

OpenToolbox = Callable[[Context, Json], Awaitable[Toolbox]]


async def begin(state: ActState, runtime: Runtime[Context], *, open_toolbox: OpenToolbox) -> ActUpdate:
    context, records = runtime.context, runtime.context.services.records
    specs = [tool.spec() for tool in (await open_toolbox(context, state["kit"])).tools]
    head = state.get("conversation")
    dialect = await dialects.for_role(context, state["role"], specs)
    opening = [] if head else [_system(state, dialect, specs)]
    conversation = await records.extend(head, [*opening, HumanMessage(state["prompt"])])
    return {
        "conversation": conversation.head,
        # As text, so that arguments keep their order.
        "specs": await records.put(json.dumps(specs)),
        "outcome": None,
        "answer": "",
        "ended_by": None,
        "arguments": {},
        "succeeded": [],
        "steps": 0,
        "pending": 0,
        "slipped": False,
        "crowded": False,
        "recent": [],
    }


async def think(state: ActState, runtime: Runtime[Context]) -> ActUpdate:
    """One model call. Nothing of a cut reply is kept but its words."""
    context = runtime.context
    conversation = await context.services.records.conversation(state["conversation"])
    dialect, reply = await _ask(context, state, conversation, last=False)
    if reply is None:
        return {"crowded": True}
    update: ActUpdate = {"steps": state["steps"] + 1, "slipped": False}
    if reply.finish == "refusal":
        words = storable(reply.text.strip()) or "The model refused."
        head = await _add(context, state, dialect.said(words))
        return {**update, "conversation": head, "outcome": "refused", "answer": words}
    try:
        message, words = _read(dialect, reply)
    except ValueError as problem:
        await context.emit("retry", f"The {state['role']}'s reply was not used: {problem}")
        said = AIMessage(clip(reply.text, 1000).strip() or "(nothing)")
        head = await _add(context, state, said, HumanMessage(prompts("unusable", problem=problem)))
        return {**update, "conversation": head, "recent": _remember(state, str(problem))}
    update["conversation"] = await _add(context, state, message)
    if calls := dialect.calls(message):
        return {**update, "pending": len(calls)}
    return {**update, "outcome": "answered", "answer": storable(words)}


async def use_tools(state: ActState, runtime: Runtime[Context], *, open_toolbox: OpenToolbox) -> ActUpdate:
    """Safe to replay: the tools open from the kit in state, and outside effects happen once."""
    context = runtime.context
    conversation = await context.services.records.conversation(state["conversation"])
    asked = next(message for message in reversed(conversation.messages) if isinstance(message, AIMessage))
    dialect = dialects.of_message(asked, await _specs(context, state))
    calls = dialect.calls(asked)
    toolbox = await open_toolbox(context, state["kit"])
    limit = window.result_limit(await context.services.gateway.info(state["role"]), len(calls))
    tools = {tool.name: tool for tool in toolbox.tools}
    caller = Caller(context=context, tools=tools, about=state.get("about", ""), limit=limit)
    results = await caller.run(calls[-state["pending"] :], earlier_failed=state["slipped"])
    ending = next((result for result in results if result.ends), None)

    recent = _remember(state, [[result.call.name, result.call.arguments, result.text] for result in results])
    if routes.repeating(recent) and not ending:
        results[-1] = replace(results[-1], text=f"{results[-1].text}\n\n{prompts('repeating')}")
    messages = [dialect.result(result.call, result.text, ok=result.ok) for result in results]
    # Nothing may stand between the results of one reply.
    last = len(results) == state["pending"] and not ending
    hints = (await context.services.journal.hints())[state["heard"] :] if last and "heard" in state else []
    messages += [HumanMessage(prompts("hints", hints=hints))] if hints else []
    update: ActUpdate = {
        "conversation": await _add(context, state, *messages),
        "kit": await toolbox.save(),
        "pending": state["pending"] - len(results),
        "slipped": state["slipped"] or not all(result.ok for result in results),
        "recent": recent,
        "succeeded": sorted({*state.get("succeeded", ()), *(each.call.name for each in results if each.ok)}),
    }
    if hints:
        update["heard"] = state["heard"] + len(hints)
    if ending:
        update |= {"outcome": "ended", "answer": ending.text}
        update |= {"ended_by": ending.call.name, "arguments": ending.call.arguments}
    return update


async def condense(state: ActState, runtime: Runtime[Context]) -> ActUpdate:
    """Start a fresh conversation from a summary, when the window is full or the model has changed."""
    context, records = runtime.context, runtime.context.services.records
    specs = await _specs(context, state)
    system = _system(state, await dialects.for_role(context, state["role"], specs), specs)
    old = await records.conversation(state["conversation"])
    room = await _room(context, state, specs) - len(system.text)
    fresh = await records.extend(None, [system, await window.afresh(context, old, state["prompt"], room)])
    await context.emit("summary", f"The {state['role']} carries on from a summary")
    return {"conversation": fresh.head, "crowded": False}


async def sum_up(state: ActState, runtime: Runtime[Context]) -> ActUpdate:
    """Ask for what the model has so far. Any call that it still makes is dropped."""
    context = runtime.context
    stuck = routes.stuck(state["recent"])
    request = HumanMessage(prompts("sum_up", stuck=stuck))
    conversation = await context.services.records.extend(state["conversation"], [request])
    dialect, reply = await _ask(context, state, conversation, last=True)
    if reply is None:
        return {"crowded": True}
    try:
        words = storable(_read(dialect, reply)[1])
    except ValueError:
        words = ""
    words = words or (
        f"Stopped after {plural(state['steps'], 'step')} with no answer. "
        f"The last thing seen:\n{clip(conversation.messages[-2].text, 1000)}"
    )
    head = await _add(context, state, request, dialect.said(words))
    return {"conversation": head, "outcome": "stuck" if stuck else "capped", "answer": words}


async def _ask(
    context: Context, state: ActState, conversation: Conversation, *, last: bool
) -> tuple[Dialect, Reply | None]:
    """No reply when the conversation must be condensed first."""
    specs = await _specs(context, state)
    dialect = await dialects.for_role(context, state["role"], specs)
    changed = conversation.messages[0].additional_kwargs != _system(state, dialect, specs).additional_kwargs
    if changed or window.too_long(conversation, await _room(context, state, specs)):
        return dialect, None
    try:
        reply = await dialect.ask(context, state["role"], conversation, last=last)
    except WindowOverflow:
        if not window.has_work(conversation):
            raise
        return dialect, None
    return dialect, None if reply.finish == "overflow" and window.has_work(conversation) else reply


def _read(dialect: Dialect, reply: Reply) -> tuple[AIMessage, str]:
    if reply.finish in ("length", "overflow"):
        raise ValueError("it was cut off at the output limit. Say or do less at a time.")
    if reply.finish != "stop" and not reply.message.invalid_tool_calls:
        raise ValueError(f"it was malformed. {reply.message.response_metadata.get(PROBLEM, '')}".strip())
    message, words = dialect.read(reply)
    if not words and not dialect.calls(message):
        raise ValueError("it was empty.")
    return message, words


def _system(state: ActState, dialect: Dialect, specs: list[Json]) -> SystemMessage:
    """Marked with its text and the tools, because Claude ties a conversation to both."""
    text = dialect.system(state["system"])
    return SystemMessage(text, additional_kwargs={"setup": digest([text, specs])})


async def _specs(context: Context, state: ActState) -> list[Json]:
    specs: list[Json] = json.loads(await context.services.records.get(state["specs"]))
    return specs


async def _room(context: Context, state: ActState, specs: list[Json]) -> int:
    return window.room(await context.services.gateway.info(state["role"])) - len(json.dumps(specs))


async def _add(context: Context, state: ActState, *messages: BaseMessage) -> str:
    return (await context.services.records.extend(state["conversation"], messages)).head


def _remember(state: ActState, step: object) -> list[str]:
    return [*state["recent"], digest(step)[:8]][-routes.REMEMBERED :]
