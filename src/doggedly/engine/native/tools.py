"""Runs each tool call of a user's graph once, however often its node starts again.

A finished call's result is stored. A call that a person approved is also noted before it goes on, so that if
it is cut off, a person says whether it took effect.
"""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.runtime import Runtime

from doggedly.core.errors import Failed, StateError
from doggedly.core.run import Json
from doggedly.core.text import digest, one_line
from doggedly.engine.idempotency import attempt, checkpoint
from doggedly.engine.journal import PAUSE, plain
from doggedly.engine.native import volatile
from doggedly.engine.native.scope import Scope, in_task, wait_for, wrap
from doggedly.storage import ledger, notes

_BEGUN = {"begun": True}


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


class ToolCall:
    def __init__(self, parent: Scope, tool: Any, name: str, arguments: Any, id: str | None) -> None:
        self._run, self._tool_name, self._id = parent.run, name, id
        self._serde = parent.run.graph.checkpointer.serde
        if isinstance(arguments, dict):
            arguments = {
                key: each for key, each in arguments.items() if not isinstance(each, ToolRuntime | Runtime)
            }
        content = [parent.name, volatile.name([name, id, arguments], parent)]
        self.name = digest([content, parent.run.count(content, attempt())])
        self.text = f"{name}({one_line(json.dumps(plain(arguments), ensure_ascii=False), 160)})"
        # With the run's id, because a fork asks its questions again and may get other answers.
        self._key = digest([parent.run.run_id, self.name])
        functions = (getattr(tool, "func", None), getattr(tool, "coroutine", None))
        self._scope = Scope(run=parent.run, parent=parent, task=parent.task, tool=self, functions=functions)
        parent.run.tasks_with_tools.add(parent.task)

    def is_for(self, tool: Any, id: str | None) -> bool:
        return (tool.name, id) == (self._tool_name, self._id) and id is not None

    def run(self, work: Callable[[], Any]) -> Any:
        try:
            with self._scope.entered():
                if stored := wait_for(self._begin()):
                    return stored[0]
                try:
                    result = work()
                except MayHaveRun:
                    return wait_for(self._settle())
        except Exception as error:
            wait_for(self._stopped(error))
            raise
        wait_for(self._finish(result))
        return result

    async def arun(self, work: Callable[[], Awaitable[Any]]) -> Any:
        try:
            with self._scope.entered():
                if stored := await self._begin():
                    return stored[0]
                try:
                    result = await work()
                except MayHaveRun:
                    return await self._settle()
        except Exception as error:
            await self._stopped(error)
            raise
        await self._finish(result)
        return result

    async def approve(self) -> None:
        self._scope.approved = True
        await self._note(_BEGUN)

    async def _begin(self) -> tuple[Any] | None:
        """The call's result, if it must not run."""
        run = self._run
        note = await run.services.database.read(lambda sql: notes.get(sql, run.run_id, self._key))
        # The graph's own retry policy may repeat what failed, and what needed no approval.
        if note == _BEGUN and self._key not in run.failed_tools:
            return (await self._settle(),)
        if note and note != _BEGUN and (note["approved"] or attempt() == 1):
            with suppress(StateError):
                result = self._serde.from_text(note["result"])
                if isinstance(result, ToolMessage) and self._id:
                    result.tool_call_id = self._id  # the node may have drawn a new one
                return (result,)
            if note["approved"]:
                return (await self._settle(),)
        if self._scope.node.approved or await self._approved_in_an_earlier_step():
            await self.approve()
        return None

    async def _approved_in_an_earlier_step(self) -> bool:
        """Whether a person has approved something since a model last spoke, as middleware and gates ask."""
        run, now = self._run, checkpoint()
        approved = [
            each.checkpoint
            for each in run.questions
            if each.answer and each.answer.approved and each.approval.kind not in ("budget", "effect")
            if each.checkpoint < now or (each.checkpoint == now and each.approval.kind == "gate")
        ]
        return bool(approved) and max(approved) >= await run.services.database.read(
            lambda sql: ledger.last_checkpoint(sql, run.run_id, before=now)
        )

    async def _settle(self) -> Any:
        self._scope.approved = False  # its note stays as it is
        outcome = await self._run.services.journal.settle_half_done(self.text, None)
        said, status = outcome.get("error") or outcome["result"], "error" if "error" in outcome else "success"
        if self._id is not None:
            text = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
            return ToolMessage(text, name=self._tool_name, tool_call_id=self._id, status=status)
        if "error" in outcome:
            raise Failed(f"{self.text}: {said}")
        return said

    async def _stopped(self, error: Exception) -> None:
        if not self._scope.approved:
            return
        if not isinstance(error, GraphBubbleUp):
            self._run.failed_tools.add(self._key)
        # A tool is written to start again after a question, and a subgraph goes on from its checkpoint.
        # But a budget can stop the tool's own code anywhere.
        elif not isinstance(error, GraphInterrupt) or not any(map(self._is_own_budget, error.args[0])):
            await self._note(None)

    def _is_own_budget(self, interrupt: Any) -> bool:
        match interrupt.value:
            case {"question": {"approval": {"kind": "budget"}}} if PAUSE in interrupt.value:
                return bool(interrupt.id == self._scope.task)
        return False

    async def _finish(self, result: Any) -> None:
        try:
            text = self._serde.to_text(self._tool_name, result)
        except StateError:
            await self._run.services.accounts.notice(
                f"The result of the tool {self._tool_name} cannot be stored, so its node will not get it "
                "again after a question or a crash. Return plain data from the tool."
            )
        else:
            await self._note({"result": text, "approved": self._scope.approved})

    async def _note(self, note: Json | None) -> None:
        run = self._run
        await run.services.database.write(
            lambda sql: notes.put(sql, run.run_id, self._key, note), flush=self._scope.approved
        )
