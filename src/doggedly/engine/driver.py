"""Drives one run until it ends, waits or breaks."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from langgraph.types import Command

from doggedly.agents import BUILT_IN
from doggedly.core.agent import Agent
from doggedly.core.errors import Conflict
from doggedly.core.run import ENDED, Json
from doggedly.core.settings import Settings
from doggedly.engine import config, outcome
from doggedly.engine.outcome import Outcome
from doggedly.engine.registry import graph_of
from doggedly.engine.role_models import RoleModels
from doggedly.engine.wiring import RunServices
from doggedly.storage import approvals, checkpoints, runs
from doggedly.storage.backend import Lease, Sql
from doggedly.storage.runs import StoredRun

_MAX_STEPS = 100_000
_HEARTBEAT = 0.5


@dataclass(frozen=True, kw_only=True)
class Driver:
    lease: Lease
    home: Path
    agent: Agent
    run_id: str
    model_objects: Mapping[str, Any]
    drain: asyncio.Event = field(default_factory=asyncio.Event)
    """Once set, the run finishes its step and is queued again."""

    async def drive(self, given: Json) -> None:
        graph = graph_of(self.agent).compile(checkpointer=self.lease.saver)
        first, again = True, True
        while again:
            stored = await self.lease.database.read(lambda sql: runs.get(sql, self.run_id))
            if stored.run.status in ENDED:
                return
            RoleModels(config.replace(stored.settings, given), self.model_objects).check()
            crashed = first and stored.run.status in ("running", "interrupted")
            entry = await self._entry(graph, stored, after_crash=crashed)
            if started := await self.lease.database.write(partial(self._start, given=given)):
                again = await self._pass(graph, entry, started)
            first, given = False, {}

    def _start(self, sql: Sql, given: Json) -> StoredRun | None:
        stored = runs.lock(sql, self.run_id)
        if stored.run.status in ENDED:
            return None
        settings = config.replace(stored.settings, given).model_dump()
        runs.set_status(sql, self.run_id, "running", settings=settings, version=self.agent.version)
        return runs.get(sql, self.run_id)

    def _config(self, stored: StoredRun) -> RunnableConfig:
        return {
            "configurable": {"thread_id": self.run_id},
            "metadata": {"turn": stored.turn},
            "recursion_limit": _MAX_STEPS,
            "run_name": self.agent.name,
        }

    async def _entry(self, graph: Any, stored: StoredRun, *, after_crash: bool) -> Any:
        """What to invoke the graph with. Sending the input a second time would start it over."""
        if stored.version not in (self.agent.version, *self.agent.resumes):
            raise Conflict(
                f"`{self.run_id}` was started by version {stored.version} of `{self.agent.name}`; this is "
                f"version {self.agent.version}. Finish it with that version, or start a new run."
            )
        latest = await self.lease.saver.aget_tuple(self._config(stored))
        if latest is None or dict(latest.metadata).get("turn") != stored.turn:
            return stored.turn_input
        # LangGraph would skip a node that has gone, and everything after it, without a word.
        if gone := set(checkpoints.next_nodes(latest)) - set(graph.nodes):
            raise Conflict(
                f"`{self.run_id}` stopped at the node `{min(gone)}`, which the graph no longer has. "
                "Restore the node, or start a new run."
            )
        # LangGraph hands a repeated answer to the node's next `interrupt`. After a crash we cannot know
        # whether it has one already, so the graph first runs without, and asks again if it must.
        if after_crash:
            return None
        answers = {
            question.approval.id: outcome.resume_value(question.answer)
            for question in await self.lease.database.read(lambda sql: approvals.answered(sql, self.run_id))
            if question.answer and question.approval.kind == outcome.NATIVE
        }
        pending = (await graph.aget_state(self._config(stored))).interrupts if answers else ()
        resume = {interrupt.id: answers[interrupt.id] for interrupt in pending if interrupt.id in answers}
        return Command(resume=resume) if resume else None

    async def _pass(self, graph: Any, entry: Any, stored: StoredRun) -> bool:
        services = RunServices(
            stored.run,
            Settings.model_validate(stored.settings),
            home=self.home,
            database=self.lease.database,
            model_objects=self.model_objects,
            hint=stored.origin.get("hint"),
            recording=stored.origin.get("replay"),
        )
        await services.accounts.charge_unfinished()
        if self.agent.needs_model and self.agent.uses_repository:
            services.role_models.preload()
        control = RunControl()
        working = asyncio.create_task(self._invoke(graph, entry, stored, services, control))
        result = Outcome(status="interrupted", reason="It was stopped before it had finished.")
        draining = asyncio.create_task(self._pass_on_drain(control))
        try:
            await self._watch(working, services, control)
            result = working.result() if working.done() else result
        finally:
            draining.cancel()
            again = await asyncio.shield(self._leave(working, services, result))
        return again

    async def _pass_on_drain(self, control: RunControl) -> None:
        await self.drain.wait()
        control.request_drain()

    async def _watch(
        self, working: asyncio.Task[Outcome], services: RunServices, control: RunControl
    ) -> None:
        """Keeps the clock, and returns early if another process cancels the run."""

        def beat(sql: Sql) -> bool:
            runs.update(sql, self.run_id, seconds=services.budget_tracker.seconds)
            return runs.status(sql, self.run_id) in ENDED

        while not (await asyncio.wait([working], timeout=_HEARTBEAT))[0]:
            if await self.lease.database.write(beat):
                return
            if services.budget_tracker.out_of_time():
                control.request_drain()

    async def _leave(self, working: asyncio.Task[Outcome], services: RunServices, result: Outcome) -> bool:
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        await services.close()
        seconds = services.budget_tracker.seconds
        return await self.lease.database.write(lambda sql: outcome.store(sql, self.run_id, result, seconds))

    async def _invoke(
        self, graph: Any, entry: Any, stored: StoredRun, services: RunServices, control: RunControl
    ) -> Outcome:
        try:
            # Off even when the shell has LANGSMITH_TRACING set for other work: a trace uploads the code.
            with langsmith.tracing_context(enabled=services.context.settings.trace):
                result = await graph.ainvoke(
                    entry,
                    self._config(stored),
                    context=services.context,
                    durability="sync",
                    control=control,
                    version="v2",
                )
            ending = (
                outcome.paused(result.interrupts) if result.interrupts else outcome.finished(result.value)
            )
        except GraphDrained:
            ending = Outcome(status="queued", reason="The process that drove it handed it back.")
            if over := services.budget_tracker.out_of_time():
                ending = Outcome(
                    status="waiting", reason=over.question.approval.question, questions=[over.question]
                )
        except Exception as error:
            ending = outcome.raised(error, built_in=self.agent.name in BUILT_IN)
        await services.gateway.finish_calls(abandon=False)
        return ending
