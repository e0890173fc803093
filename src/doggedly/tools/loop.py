"""The tool loop: call the model, run the tools that it asks for, and repeat until it answers or must stop."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NotRequired, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from doggedly.base.errors import ToolError, WindowOverflow
from doggedly.base.text import CHARS_PER_TOKEN, Json, clip, digest, one_line, plural, storable
from doggedly.base.validation import unknown
from doggedly.models.model import PROBLEM, ModelInfo, Reply
from doggedly.runtime.context import Context
from doggedly.runtime.storage.records import Conversation
from doggedly.tools import dialects
from doggedly.tools.dialects import MALFORMED, Call, Dialect, prompts
from doggedly.tools.tool import RESULT_CHARS, Tool, Toolbox

Outcome = Literal["answered", "ended", "capped", "stuck", "refused"]

_LONGEST_CYCLE = 4
REMEMBERED_STEPS = 3 * _LONGEST_CYCLE

_MAX_PARALLEL_CALLS = 16
_LOGGED_CHARS = 1500

# Every call resends the conversation, so without these a long loop's cost would grow quadratically.
_MAX_CHARS = 150_000 * CHARS_PER_TOKEN
_MAX_MESSAGES = 250

_MAX_RESULT = 30_000
_MAX_SUMMARY = 12_000
_DIVIDER = "\n\n# Your work so far\n\n"

OpenToolbox = Callable[[Context, Json], Awaitable[Toolbox]]


class _Assignment(TypedDict):
    role: str
    system: str
    prompt: str
    max_steps: int
    """Model calls, not counting summaries."""
    about: NotRequired[str]
    """Put before questions and log lines, when a run holds many loops."""


class ActInput(_Assignment):
    kit: Json
    """What `open_toolbox` is given."""
    conversation: NotRequired[str | None]
    """An earlier loop's conversation, to which `prompt` is added."""
    heard: NotRequired[int]
    """How many of a person's hints the prompt holds. With it, later ones join the conversation."""


class ActOutput(TypedDict, total=False):
    conversation: str
    kit: Json
    outcome: Outcome | None
    """None while the loop goes on."""
    answer: str
    """The model's last words: when capped or stuck, its summing up."""
    ended_by: str | None
    """The tool that ended the loop. `answer` is then its result."""
    arguments: Json
    succeeded: list[str]
    """The tools that have had a call that did not fail."""
    steps: int
    heard: int


class ActUpdate(ActOutput, total=False):
    specs: str
    """The record of the tools as the model sees them. Claude refuses a list that changes on the way."""
    pending: int
    """How many calls of the last reply have no result yet."""
    slipped: bool
    """A call of the last reply failed."""
    crowded: bool
    """The conversation cannot go on as it is."""
    recent: list[str]
    """Fingerprints of the last steps, results included."""


class ActState(_Assignment, ActUpdate):
    """The loop's state. Its size is constant: messages live in the records."""


# Where the loop goes next.


def next_step(state: ActState) -> str:
    if state["outcome"]:
        return END
    if state["pending"]:
        return "use_tools"
    if state["crowded"]:
        return "condense"
    if is_stuck(state["recent"]) or state["steps"] >= state["max_steps"]:
        return "sum_up"
    return "think"


def is_repeating(recent: Sequence[str]) -> bool:
    """Tell whether the last step, or a short cycle of steps, has just happened twice."""
    return any(_ends_with(recent, length, 2) for length in range(1, _LONGEST_CYCLE + 1))


def is_stuck(recent: Sequence[str]) -> bool:
    """Tell whether the model kept repeating after a warning: one step four times, or a cycle three times."""
    cycles = range(2, _LONGEST_CYCLE + 1)
    return _ends_with(recent, 1, 4) or any(_ends_with(recent, length, 3) for length in cycles)


def _ends_with(recent: Sequence[str], length: int, times: int) -> bool:
    return len(recent) >= length * times and list(recent[-length * times :]) == [*recent[-length:]] * times


# Running the calls of one reply.


@dataclass(frozen=True)
class CallResult:
    call: Call
    text: str
    ok: bool
    ends: bool = False


@dataclass(frozen=True, kw_only=True)
class Caller:
    context: Context
    tools: dict[str, Tool]
    about: str
    limit: int
    """Characters in one result."""

    async def run(self, calls: Sequence[Call], *, earlier_failed: bool) -> list[CallResult]:
        """Run the first calls, and return their results in order.

        It stops short of a later call that needs approval. That one then opens a step of its own, so
        waiting for a person neither cuts off nor repeats another call.
        """
        results: list[CallResult] = []
        for group in self._groups(calls):
            tool = self.tools.get(group[0].name)
            if any(result.ends for result in results):
                results += [_error(call, "Not run: an earlier call ended the work.") for call in group]
            elif tool and tool.ends and (earlier_failed or not all(result.ok for result in results)):
                results.append(_error(group[0], "Not run: an earlier call of this reply failed."))
            elif tool and tool.approve and results:
                break
            else:
                results += await self._together(group, len(results))
        return results

    def _groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        groups: list[list[Call]] = []
        shared = False
        for call in calls:
            tool = self.tools.get(call.name)
            alone = tool is not None and (tool.ordered or tool.approve or tool.ends)
            if alone or not shared or len(groups[-1]) == _MAX_PARALLEL_CALLS:
                groups.append([])
            groups[-1].append(call)
            shared = not alone
        return groups

    async def _together(self, group: Sequence[Call], before: int) -> list[CallResult]:
        """Run calls at once. A pause or a broken environment is raised only when all have finished."""
        jobs = [self._one(call, number) for number, call in enumerate(group, before + 1)]
        results = []
        for result in await asyncio.gather(*jobs, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            results.append(result)
        for result in results:
            if result.ok and self.tools[result.call.name].logs:
                continue
            message = f"{self.about}{describe_call(result.call)} → {one_line(result.text, 80)}"
            await self.context.emit(
                "tool", message, tool=result.call.name, ok=result.ok, text=clip(result.text, _LOGGED_CHARS)
            )
        return results

    async def _one(self, call: Call, number: int) -> CallResult:
        if MALFORMED in call.arguments:
            return _error(call, "The arguments were not a valid JSON object. Call the tool again.")
        tool = self.tools.get(call.name)
        if tool is None:
            known = list(self.tools)
            return _error(call, unknown("tool", call.name, known) if known else "There are no tools.")
        if tool.approve:
            return await self._with_approval(tool, call, number)
        return await self._call(tool, call, number)

    async def _with_approval(self, tool: Tool, call: Call, number: int) -> CallResult:
        if missing := [name for name in tool.parameters.get("required", []) if name not in call.arguments]:
            return _error(call, f"`{missing[0]}` is missing; add it.")
        detail = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        question = f"{self.about}Run {describe_call(call)}?"
        answer = await self.context.ask(
            question, kind="tool", detail=detail, value=call.arguments, schema=tool.parameters
        )
        note = f" Their note: {answer.note}" if answer.note else ""
        if not answer.approved:
            return _error(call, f"A person refused this call, so it was not run. Do not try it again.{note}")
        if not isinstance(answer.value, dict):
            return _error(call, "Not run: a person edited the arguments into something not a JSON object.")
        result = await self._call(tool, replace(call, arguments=answer.value), number)
        if answer.value != call.arguments:
            edited = json.dumps(answer.value, ensure_ascii=False)
            return replace(result, text=f"A person changed the arguments to {edited}.{note}\n{result.text}")
        return replace(result, text=f"A person approved this.{note}\n{result.text}") if note else result

    async def _call(self, tool: Tool, call: Call, number: int) -> CallResult:
        async def effect() -> str:
            RESULT_CHARS.set(self.limit)  # each call is a task of its own
            return clip(self.context.services.secrets.mask(await tool.call(call.arguments)), self.limit)

        name = describe_call(call) if number == 1 else f"{describe_call(call)}, call {number}"
        try:
            result = await (self.context.once(name, effect) if tool.once or tool.approve else effect())
        except ToolError as error:
            return _error(call, storable(clip(str(error), self.limit)))
        return CallResult(call, storable(str(result)) or "(no output)", ok=True, ends=tool.ends)


def describe_call(call: Call) -> str:
    # Sorted, because stored arguments may come back in another order and this names an effect.
    pairs = (f"{k}={json.dumps(v, ensure_ascii=False, sort_keys=True)}" for k, v in call.arguments.items())
    return f"{call.name}({one_line(', '.join(sorted(pairs)), 160)})"


def _error(call: Call, text: str) -> CallResult:
    return CallResult(call, f"Error: {text}", ok=False)


# Staying inside the model's window. A conversation is never edited, only restarted from a summary.


def room(info: ModelInfo) -> int:
    """Return how many characters a conversation with this model may have."""
    return min(_MAX_CHARS, info.prompt_chars * 9 // 10)


def result_limit(info: ModelInfo, calls: int) -> int:
    """Return the most characters for one result. The results of one reply share a third of the room."""
    return max(200, min(_MAX_RESULT, room(info) // 3 // calls))


def has_work(conversation: Conversation) -> bool:
    """Tell whether the model has replied yet, so that a summary could make the conversation shorter."""
    return any(isinstance(message, AIMessage) for message in conversation.messages)


def too_long(conversation: Conversation, chars: int) -> bool:
    return has_work(conversation) and (
        conversation.chars > chars or len(conversation.messages) > _MAX_MESSAGES
    )


async def condensed_prompt(
    context: Context, conversation: Conversation, latest: str, chars: int
) -> HumanMessage:
    """Make one message to replace all but the system's: the first prompt, a summary and the latest prompt."""
    opening, *work = conversation.messages[1:]
    if not work:
        return HumanMessage(opening.text)
    first, _, earlier = opening.text.partition(_DIVIDER)
    latest = "" if latest.startswith(first) else latest
    limit = max(300, min(_MAX_SUMMARY, (chars - len(first) - len(latest)) // 3))
    summary = await _summarize(context, first, earlier, work, limit)
    last = clip(work[-1].text, limit // 2) if work[-1].text != latest else ""
    return HumanMessage(first + _DIVIDER + prompts("afresh", summary=summary, last=last, latest=latest))


async def _summarize(
    context: Context, task: str, earlier: str, work: Sequence[BaseMessage], limit: int
) -> str:
    entries = [*filter(None, [earlier]), *map(_transcript_entry, work)]
    chars = room(await context.services.gateway.info("summarizer"))
    # The estimate of characters to a token can be out, as for Chinese.
    for share in (chars * 3 // 4, chars // 4):
        transcript = _fit(entries, share * 3 // 4)
        prompt = prompts("condense", task=clip(task, share // 4), transcript=transcript, words=limit // 8)
        try:
            reply = await context.complete("summarizer", prompt)
        except WindowOverflow:
            continue
        if reply.finish in ("stop", "length") and reply.text.strip():
            return clip(reply.text.strip(), limit)
        break
    return _fit(entries, limit)


def _transcript_entry(message: BaseMessage) -> str:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    lines = [f"{call['name']}({json.dumps(call['args'], ensure_ascii=False)})" for call in calls]
    speaker = {"ai": "assistant", "human": "user"}.get(message.type, message.type)
    return f"[{speaker}] " + "\n".join(filter(None, [message.text, *lines]))


def _fit(entries: Sequence[str], chars: int) -> str:
    """Shorten the longest entries first, so that every step keeps a trace."""
    each = chars
    while each > 200 and sum(min(len(entry), each + 40) for entry in entries) > chars:
        each = each * 3 // 4
    return clip("\n".join(clip(entry, each) for entry in entries), chars)


# The steps of the loop.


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
    """Call the model once. Nothing of a cut reply is kept but its words."""
    context = runtime.context
    conversation = await context.services.records.conversation(state["conversation"])
    dialect, reply = await _ask(context, state, conversation, last=False)
    if reply is None:
        return {"crowded": True}
    update: ActUpdate = {"steps": state["steps"] + 1, "slipped": False}
    if reply.finish == "refusal":
        words = storable(reply.text.strip()) or "The model refused."
        head = await _append_messages(context, state, dialect.said(words))
        return {**update, "conversation": head, "outcome": "refused", "answer": words}
    try:
        message, words = _read(dialect, reply)
    except ValueError as problem:
        await context.emit("retry", f"The {state['role']}'s reply was not used: {problem}")
        said = AIMessage(clip(reply.text, 1000).strip() or "(nothing)")
        head = await _append_messages(
            context, state, said, HumanMessage(prompts("unusable", problem=problem))
        )
        return {**update, "conversation": head, "recent": _remember(state, str(problem))}
    update["conversation"] = await _append_messages(context, state, message)
    if calls := dialect.calls(message):
        return {**update, "pending": len(calls)}
    return {**update, "outcome": "answered", "answer": storable(words)}


async def use_tools(state: ActState, runtime: Runtime[Context], *, open_toolbox: OpenToolbox) -> ActUpdate:
    """Run the pending calls. Safe to replay: tools open from the kit, and outside effects happen once."""
    context = runtime.context
    conversation = await context.services.records.conversation(state["conversation"])
    asked = next(message for message in reversed(conversation.messages) if isinstance(message, AIMessage))
    dialect = dialects.of_message(asked, await _specs(context, state))
    calls = dialect.calls(asked)
    toolbox = await open_toolbox(context, state["kit"])
    limit = result_limit(await context.services.gateway.info(state["role"]), len(calls))
    tools = {tool.name: tool for tool in toolbox.tools}
    caller = Caller(context=context, tools=tools, about=state.get("about", ""), limit=limit)
    results = await caller.run(calls[-state["pending"] :], earlier_failed=state["slipped"])
    ending = next((result for result in results if result.ends), None)

    recent = _remember(state, [[result.call.name, result.call.arguments, result.text] for result in results])
    if is_repeating(recent) and not ending:
        results[-1] = replace(results[-1], text=f"{results[-1].text}\n\n{prompts('repeating')}")
    messages = [dialect.result(result.call, result.text, ok=result.ok) for result in results]
    # Nothing may stand between the results of one reply.
    last = len(results) == state["pending"] and not ending
    hints = (await context.services.journal.hints())[state["heard"] :] if last and "heard" in state else []
    messages += [HumanMessage(prompts("hints", hints=hints))] if hints else []
    update: ActUpdate = {
        "conversation": await _append_messages(context, state, *messages),
        "kit": await toolbox.save(),
        "pending": state["pending"] - len(results),
        "slipped": state["slipped"] or not all(result.ok for result in results),
        "recent": recent,
        "succeeded": sorted({*state["succeeded"], *(each.call.name for each in results if each.ok)}),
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
    fresh = await records.extend(None, [system, await condensed_prompt(context, old, state["prompt"], room)])
    await context.emit("summary", f"The {state['role']} carries on from a summary")
    return {"conversation": fresh.head, "crowded": False}


async def sum_up(state: ActState, runtime: Runtime[Context]) -> ActUpdate:
    """Ask for what the model has so far. Any call that it still makes is dropped."""
    context = runtime.context
    stuck = is_stuck(state["recent"])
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
    head = await _append_messages(context, state, request, dialect.said(words))
    return {"conversation": head, "outcome": "stuck" if stuck else "capped", "answer": words}


async def _ask(
    context: Context, state: ActState, conversation: Conversation, *, last: bool
) -> tuple[Dialect, Reply | None]:
    """Call the model. The reply is None when the conversation must be condensed first."""
    specs = await _specs(context, state)
    dialect = await dialects.for_role(context, state["role"], specs)
    changed = conversation.messages[0].additional_kwargs != _system(state, dialect, specs).additional_kwargs
    if changed or too_long(conversation, await _room(context, state, specs)):
        return dialect, None
    try:
        reply = await dialect.ask(context, state["role"], conversation, last=last)
    except WindowOverflow:
        if not has_work(conversation):
            raise
        return dialect, None
    return dialect, None if reply.finish == "overflow" and has_work(conversation) else reply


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
    """Make the system message, marked with its text and tools, since Claude ties a conversation to both."""
    text = dialect.system(state["system"])
    return SystemMessage(text, additional_kwargs={"setup": digest([text, specs])})


async def _specs(context: Context, state: ActState) -> list[Json]:
    specs: list[Json] = json.loads(await context.services.records.get(state["specs"]))
    return specs


async def _room(context: Context, state: ActState, specs: list[Json]) -> int:
    return room(await context.services.gateway.info(state["role"])) - len(json.dumps(specs))


async def _append_messages(context: Context, state: ActState, *messages: BaseMessage) -> str:
    return (await context.services.records.extend(state["conversation"], messages)).head


def _remember(state: ActState, step: object) -> list[str]:
    return [*state["recent"], digest(step)[:8]][-REMEMBERED_STEPS:]


def build(open_toolbox: OpenToolbox) -> StateGraph[ActState, Context, ActInput, ActOutput]:
    anywhere = ["think", "use_tools", "condense", "sum_up", END]
    return (
        StateGraph(ActState, Context, input_schema=ActInput, output_schema=ActOutput)
        .add_node("begin", partial(begin, open_toolbox=open_toolbox))
        .add_node("think", think)
        .add_node("use_tools", partial(use_tools, open_toolbox=open_toolbox))
        .add_node("condense", condense)
        .add_node("sum_up", sum_up)
        .add_edge(START, "begin")
        .add_edge("begin", "think")
        .add_conditional_edges("think", next_step, anywhere)
        .add_conditional_edges("use_tools", next_step, ["think", "use_tools", "sum_up", END])
        .add_conditional_edges("condense", next_step, ["think", "sum_up"])
        .add_conditional_edges("sum_up", next_step, ["condense", END])
    )
