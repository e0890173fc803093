"""Runs each tool call of a user's graph once, however often its node starts again.

A call's note holds its `result` or the `error` that it raised, or says that its result was `lost`. An
approved call is also noted before it goes on, so that if it is cut off, a person says whether it took effect.
"""

import builtins
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.runtime import Runtime

from doggedly.base.errors import Failed, StateError
from doggedly.base.text import Json, digest, one_line
from doggedly.runtime.exports import recorded
from doggedly.runtime.idempotency import attempt, checkpoint
from doggedly.runtime.journal import PAUSE, is_same_call, pause, plain
from doggedly.runtime.native import volatile
from doggedly.runtime.native.scope import APPROVAL, SCOPE_DIGITS, Scope, in_task, wait_for, wrap
from doggedly.runtime.storage import ledger, notes


class MayHaveRun(GraphBubbleUp):
    """The tool call has had this approval before, and nothing says what came of it."""


def install() -> None:
    wrap(ToolNode, "_run_one", lambda *given: _in_tool_node(ToolCall.run, *given))
    wrap(ToolNode, "_arun_one", lambda *given: _in_tool_node(ToolCall.arun, *given))
    wrap(BaseTool, "run", lambda *given, **options: _directly(ToolCall.run, *given, **options))
    wrap(BaseTool, "arun", lambda *given, **options: _directly(ToolCall.arun, *given, **options))


def _in_tool_node(run: Any, original: Any, node: Any, call: Any, *args: Any) -> Any:
    if not (scope := in_task()):
        return original(node, call, *args)
    tool_call = ToolCall(scope, node.tools_by_name.get(call["name"]), call["name"], call["args"], call["id"])
    return run(tool_call, lambda: original(node, call, *args))


def _directly(run: Any, original: Any, tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
    scope, id = in_task(), options.get("tool_call_id")
    if not scope or (scope.tool and scope.tool.is_for(tool, id)):
        return original(tool, tool_input, *args, **options)
    return run(
        ToolCall(scope, tool, tool.name, tool_input, id), lambda: original(tool, tool_input, *args, **options)
    )


def _text(call: Json) -> str:
    return f"{call['name']}({one_line(json.dumps(call['arguments'], ensure_ascii=False), 160)})"


def _most_similar(call: Json, others: dict[Any, Json]) -> Any:
    """The key of the first of the other calls that has the most in common with this one."""

    def words(each: Json) -> set[str]:
        return set(re.findall(r"[\w.-]+", json.dumps([each["id"], each["arguments"]])))

    own = words(call)
    return max(others, key=lambda key: (others[key]["call"] == call, len(own & words(others[key]["call"]))))


class ToolCall:
    def __init__(self, parent: Scope, tool: Any, name: str, arguments: Any, id: str | None) -> None:
        self._run, self._parent, self._tool_name, self._id = parent.run, parent, name, id
        self._serde = parent.run.graph.checkpointer.serde
        if isinstance(arguments, dict):
            arguments = {
                key: each for key, each in arguments.items() if not isinstance(each, ToolRuntime | Runtime)
            }
        content = [parent.name, volatile.name([name, id, arguments], parent)]
        self.key = self.name = digest([content, parent.repeat(content, attempt())])
        self._call = {"name": name, "id": id, "arguments": plain(arguments)}
        self._approval = APPROVAL.get()[1] if APPROVAL.get()[0] == parent.task else ""
        self._group = notes.TOOL + digest([parent.name, name, self._approval])
        self._running = False
        functions = (getattr(tool, "func", None), getattr(tool, "coroutine", None))
        self._scope = Scope(run=parent.run, parent=parent, task=parent.task, tool=self, functions=functions)
        parent.run.made_tools.add((self.key, attempt()))

    @property
    def text(self) -> str:
        return _text(self._call)

    def is_for(self, tool: Any, id: str | None) -> bool:
        return (tool.name, id) == (self._tool_name, self._id) and id is not None

    def run(self, work: Callable[[], Any]) -> Any:
        try:
            with self._scope.entered():
                try:
                    if stored := wait_for(self._begin()):
                        return stored[0]
                    result = work()
                except MayHaveRun:
                    result = wait_for(self._settle())
        except Exception as error:
            wait_for(self._stopped(error))
            raise
        wait_for(self._finish(result))
        return result

    async def arun(self, work: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self._scope.entered():
                try:
                    if stored := await self._begin():
                        return stored[0]
                    result = await work()
                except MayHaveRun:
                    result = await self._settle()
        except Exception as error:
            await self._stopped(error)
            raise
        await self._finish(result)
        return result

    async def approve(self) -> None:
        if self._run.recording:
            raise MayHaveRun
        self._scope.approved = True
        await self._note({})

    async def _begin(self) -> tuple[Any] | None:
        """Return the call's result if it must not run, or else mark it as running and return None."""
        run = self._run
        own = self._approval or self._scope.node.approved
        earlier = "" if own else await self._approving_step()
        approved = own or earlier
        note = await run.services.database.read(lambda sql: notes.get(sql, run.run_id, self.key))
        note = note or (approved and await self._with_other_arguments()) or await self._recorded()
        # The graph's own retry policy may repeat what failed, and what needed no approval.
        is_retry = self.key in run.failed_tools or (note and not note["approved"] and attempt() > 1)
        if note and (run.recording or not is_retry):
            self._call, self._scope.approved = note["call"], note["approved"]
            if stored := await self._outcome(note):
                return stored
        if earlier and earlier < run.forked_at and not run.recording:
            detail = "It was approved before this fork's step, and the original run may have run it."
            answer = await run.services.context.ask(f"Run {self.text}?", kind="effect", detail=detail)
            if not answer.approved:
                return (self._as_result({"error": f"A person refused it. {answer.note}".strip()}),)
        if approved:
            await self.approve()
        self._running = True
        return None

    async def _outcome(self, note: Json) -> tuple[Any] | None:
        if "result" in note:
            with suppress(StateError):
                result = self._serde.from_json(note["result"])
                if isinstance(result, ToolMessage) and self._id:
                    result.tool_call_id = self._id  # the node may have drawn a new one
                return (result,)
        if self._run.recording:
            raise _rebuild_error(str(note["error"])) if "error" in note else MayHaveRun
        if "result" in note or "lost" in note:
            return await self._without_result()
        if note["approved"]:
            raise MayHaveRun
        return None

    async def _with_other_arguments(self) -> Json | None:
        """The note of a call that this approval has run, and that the node has not made again this time."""
        run, node = self._run, self._scope.node
        if self._parent is node and isinstance(getattr(node.functions[0], "__self__", None), ToolNode):
            return None  # its calls come from the state
        earlier = await run.services.database.read(lambda sql: notes.listed(sql, run.run_id, self._group))
        earlier = {
            key: note
            for key, note in earlier.items()
            if note["approved"] and (key, attempt()) not in run.made_tools and key not in run.failed_tools
        }
        if not earlier:
            return None
        key = _most_similar(self._call, earlier)
        before = _text(earlier[key]["call"])
        id = digest([self._group, [*earlier][-1]])
        text = f"{before} has run. Its node started again, and calls {self.text}. Is that the same call?"
        if not (run.recording or self._was_passed() or is_same_call(id, text)):
            return None
        self.key = key
        run.made_tools.add((key, attempt()))
        await run.services.journal.notice(
            f"{before} has run, and its node called the tool with other arguments when it started again. "
            "That call was not run. It got the first one's result."
        )
        return earlier[key]

    def _was_passed(self) -> bool:
        """Whether the node has got as far as a later question before, so that no call here is a new one."""
        ids = [each.approval.id for each in self._run.questions]
        later = set(ids[ids.index(self._approval) + 1 :] if self._approval in ids else ids)
        return any(id.startswith(self._parent.name[:SCOPE_DIGITS]) for id in later - self._run.used_answers)

    async def _recorded(self) -> Json | None:
        """In a replay, the note of this call in the recording."""
        if not (recording := self._run.recording):
            return None
        with recording.lock:
            unused = fitting = recording.tools.get(self._tool_name, {})
            if stop := recording.cancelled:
                own = {number: each for number, each in unused.items() if each["call"]["id"] == self._id}
                if not (fitting := {number: each for number, each in own.items() if number < stop["tools"]}):
                    pause("The recorded turn was cancelled before this tool call.")
            if self._tool_name not in recording.tools:
                return None
            if not fitting:
                raise MayHaveRun
            effect = unused.pop(number := _most_similar(self._call, fitting))
        self._scope.approved = effect["approved"]
        return await self._note((effect["outcome"] or {}) | {"recorded": number})

    async def _approving_step(self) -> str:
        """The checkpoint of any approval given since a model last spoke, as middleware and gates ask."""
        run, now = self._run, checkpoint()
        approved = [
            each.checkpoint
            for each in run.questions
            if each.answer and each.answer.approved and each.approval.kind not in ("budget", "effect")
            if each.checkpoint < now or (each.checkpoint == now and each.approval.kind == "gate")
        ]
        if not approved:
            return ""
        spoke = await run.services.database.read(
            lambda sql: ledger.last_checkpoint(sql, run.run_id, before=now)
        )
        return max(approved) if max(approved) >= spoke else ""

    async def _settle(self) -> Any:
        self._running, self._scope.approved = False, True
        if self._run.recording:
            raise recorded.no_result(self.text)
        return self._as_result(await self._run.services.journal.settle_half_done(self.text, None))

    async def _without_result(self) -> tuple[Any] | None:
        """Ask a person about a call whose result was lost. Only one that needed no approval may run again."""
        approved = self._scope.approved
        answer = await self._run.services.context.ask(
            f"{self.text} has run, but its result cannot be stored, and its node has started again. "
            + ("Go on without the result?" if approved else "Run it again?"),
            kind="effect",
            detail="It will not be repeated. Your note or value is used as its result." if approved else "",
        )
        if not answer.approved:
            raise Failed(f"The result of {self.text} was lost. Return plain data from the tool.")
        if not approved:
            return None
        given = answer.note or "It ran, but its result was lost." if answer.value is None else answer.value
        await self._finish(result := self._as_result({"result": given}))
        return (result,)

    def _as_result(self, outcome: Json) -> Any:
        said, status = outcome.get("error") or outcome["result"], "error" if "error" in outcome else "success"
        if self._id is not None:
            text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
            return ToolMessage(text, name=self._tool_name, tool_call_id=self._id, status=status)
        if "error" in outcome:
            raise Failed(f"{self.text}: {said}")
        return said

    async def _stopped(self, error: Exception) -> None:
        if not self._running:
            return
        if not isinstance(error, GraphBubbleUp):
            self._run.failed_tools.add(self.key)
            await self._note({"error": plain(f"{type(error).__name__}: {error}")})
        # A tool is written to start again after a question, and a subgraph goes on from its checkpoint.
        # But a budget can stop the tool's own code anywhere.
        elif self._scope.approved and not (
            isinstance(error, GraphInterrupt) and any(map(self._is_own_budget, error.args[0]))
        ):
            await self._note(None)

    def _is_own_budget(self, interrupt: Any) -> bool:
        match interrupt.value:
            case {"question": {"approval": {"kind": "budget"}}} if PAUSE in interrupt.value:
                return bool(interrupt.id == self._scope.task)
        return False

    async def _finish(self, result: Any) -> None:
        self._run.failed_tools.discard(self.key)
        try:
            outcome = {"result": self._serde.to_json(self._tool_name, result)}
        except StateError:
            outcome = {"lost": True}
        await self._note(outcome)

    async def _note(self, outcome: Json | None) -> Json | None:
        run, approved = self._run, self._scope.approved
        about = {"call": self._call, "approved": approved, "checkpoint": checkpoint()}
        note = None if outcome is None else about | {"within": self._parent.tools} | outcome
        await run.services.database.write(
            lambda sql: notes.put(sql, run.run_id, self.key, note, self._group), flush=approved
        )
        return note


def _rebuild_error(error: str) -> Exception:
    """Rebuild a recorded exception, which keeps its class only if that is one of Python's own."""
    name, _, text = error.partition(": ")
    kind = getattr(builtins, name, None)
    with suppress(TypeError):
        if isinstance(kind, type) and issubclass(kind, Exception):
            return kind(text)
    return Failed(f"In the recording, a tool raised {error}")
