"""Drives one run until it ends, waits or breaks."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from langgraph.store.memory import InMemoryStore

from doggedly.base import config
from doggedly.base.errors import Conflict, StateError
from doggedly.base.host import TRACED
from doggedly.base.settings import Settings
from doggedly.base.text import Json
from doggedly.runtime import outcome
from doggedly.runtime.agent import Agent
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.migrations import interrupts, upgrades
from doggedly.runtime.native import gates, setup
from doggedly.runtime.native.scope import SCOPE
from doggedly.runtime.outcome import Outcome
from doggedly.runtime.registry import graph_of
from doggedly.runtime.role_models import RoleModels
from doggedly.runtime.run import ENDED
from doggedly.runtime.services import Services
from doggedly.runtime.storage import checkpoints, runs
from doggedly.runtime.storage.approvals import Question
from doggedly.runtime.storage.backend import Lease, Sql
from doggedly.runtime.storage.runs import StoredRun
from doggedly.runtime.storage.serializer import for_own_graph

_MAX_STEPS = 100_000
_HEARTBEAT = 0.5


@dataclass(frozen=True, kw_only=True)
class Position:
    """The point from which a stored run continues."""

    graph: Any
    config: RunnableConfig
    stored: StoredRun

    async def entry(self) -> Any:
        """What to invoke the graph with, or the Outcome of a run that may not go on yet."""
        try:
            latest = await self.graph.checkpointer.aget_tuple(self.config)
        except StateError as error:
            return outcome.raised(error, built_in=False)
        # Sending the input a second time would start it over.
        if latest is None or dict(latest.metadata).get("turn") != self.stored.turn:
            return self.stored.turn_input
        # LangGraph would skip a node that has gone, and everything after it, without a word.
        if gone := set(checkpoints.next_nodes(latest)) - {START, *self.graph.nodes}:
            raise Conflict(
                f"`{self.stored.run.id}` stopped at the node `{min(gone)}`, which the graph no longer has. "
                "Restore the node, or start a new run."
            )
        still_open = [Question(approval=approval) for approval in self.stored.run.approvals]
        if any(question.approval.kind == gates.KIND for question in still_open):
            return outcome.paused((), still_open)
        return None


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
        graph, saver = graph_of(self.agent), self.lease.saver
        if not self._built_in:
            saver = for_own_graph(saver, setup.own_classes(self.agent), "resume")
            # LangGraph's server gives a store to a graph that has none.
            graph = graph.copy({"store": InMemoryStore()}) if graph.store is None else graph
        graph = graph.copy({"checkpointer": saver})
        again = True
        while again:
            stored = await self.lease.database.read(lambda sql: runs.get(sql, self.run_id))
            if stored.run.status in ENDED:
                return
            if self.agent.calls_models:
                RoleModels(config.replace(stored.settings, given), self.model_objects).check()
            if self._built_in and stored.version < self.agent.version:
                await upgrades.upgrade(self.lease, stored)
                stored = replace(stored, version=self.agent.version)
            position = self._position(graph, stored)
            await interrupts.convert(self.lease, saver, stored)
            entry = await position.entry()
            if started := await self.lease.database.write(partial(self._start, given=given)):
                again = await self._run_once(replace(position, stored=started), entry)
            given = {}

    @property
    def _built_in(self) -> bool:
        return self.agent.name in BUILT_IN

    def _start(self, sql: Sql, given: Json) -> StoredRun | None:
        stored = runs.lock(sql, self.run_id)
        if stored.run.status in ENDED:
            return None
        settings = config.replace(stored.settings, given).model_dump()
        runs.set_status(sql, self.run_id, "running", settings=settings, version=self.agent.version)
        return runs.get(sql, self.run_id)

    def _position(self, graph: Any, stored: StoredRun) -> Position:
        if stored.version not in (self.agent.version, *self.agent.resumes):
            raise Conflict(
                f"`{self.run_id}` was started by version {stored.version} of `{self.agent.name}`; this is "
                f"version {self.agent.version}. Finish it with that version, or start a new run."
            )
        settings: RunnableConfig = {
            "configurable": {"thread_id": self.run_id},
            "metadata": {"turn": stored.turn, "agent_version": self.agent.version},
            "recursion_limit": (graph.config or {}).get("recursion_limit", _MAX_STEPS),
            "run_name": self.agent.name,
        }
        return Position(graph=graph, config=settings, stored=stored)

    async def _run_once(self, position: Position, entry: Any) -> bool:
        stored = position.stored
        services = Services(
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
        working = asyncio.create_task(self._invoke(position, entry, services, control))
        result = outcome.STOPPED
        draining = asyncio.create_task(self._forward_drain(control))
        try:
            await self._watch(working, services, control)
            result = working.result() if working.done() else result
        finally:
            draining.cancel()
            again = await asyncio.shield(self._stop_and_store(working, services, result))
        return again

    async def _forward_drain(self, control: RunControl) -> None:
        await self.drain.wait()
        control.request_drain()

    async def _watch(self, working: asyncio.Task[Outcome], services: Services, control: RunControl) -> None:
        """Record the time spent while the graph works. Return early if another process cancels the run."""

        def heartbeat(sql: Sql) -> bool:
            runs.update(sql, self.run_id, seconds=services.budget_tracker.seconds)
            return runs.status(sql, self.run_id) in ENDED

        while not (await asyncio.wait([working], timeout=_HEARTBEAT))[0]:
            if await self.lease.database.write(heartbeat):
                return
            if services.budget_tracker.out_of_time():
                control.request_drain()

    async def _stop_and_store(
        self, working: asyncio.Task[Outcome], services: Services, result: Outcome
    ) -> bool:
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        await services.close()
        seconds = services.budget_tracker.seconds
        return await self.lease.database.write(lambda sql: outcome.store(sql, self.run_id, result, seconds))

    async def _invoke(
        self, position: Position, entry: Any, services: Services, control: RunControl
    ) -> Outcome:
        if isinstance(entry, Outcome):
            return entry
        TRACED.set(True)
        try:
            # Off even when the shell has LANGSMITH_TRACING set for other work: a trace uploads the code.
            with langsmith.tracing_context(enabled=services.context.settings.trace):
                invoke = partial(position.graph.ainvoke, durability="sync", control=control, version="v2")
                if self._built_in:
                    SCOPE.set(None)  # a user's node may have started this run
                    result = await invoke(entry, position.config, context=services.context)
                    waits = result.interrupts
                    ending = outcome.paused(waits) if waits else outcome.finished(result.value)
                else:
                    from doggedly.runtime.native import invoking

                    ending = await invoking.invoke(invoke, entry, position, services)
        except GraphDrained:
            ending = Outcome(status="queued", reason="The process that drove it handed it back.")
            if over := services.budget_tracker.out_of_time():
                ending = Outcome(
                    status="waiting", reason=over.question.approval.question, questions=[over.question]
                )
        except Exception as error:
            ending = outcome.raised(error, built_in=self._built_in)
        await services.gateway.finish_calls(abandon=False)
        return services.masked(ending)
