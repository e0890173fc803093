"""The built-in agents for `langgraph dev`, which has its own checkpoints and no Context."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from doggedly.base import config, home
from doggedly.base.text import Json
from doggedly.runtime import outcome
from doggedly.runtime.built_in import BUILT_IN
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.context import Context
from doggedly.runtime.journal import Journal
from doggedly.runtime.registry import Registry, graph_of
from doggedly.runtime.run import Answer
from doggedly.runtime.services import Services
from doggedly.runtime.storage import runs
from doggedly.runtime.storage.approvals import Question


@dataclass
class Choices:
    """Studio's settings panel. Everything else comes from the DOGGEDLY_ variables and the user's file."""

    model: str | None = None
    max_calls: int | None = None
    max_cost: float | None = None


class Ending(TypedDict, total=False):
    status: str
    reason: str | None
    output: Json


class State(Ending, total=False):
    run_id: str


class _StudioJournal(Journal):
    def _wait_for(self, asked: Question) -> Answer:
        approval = asked.approval
        shown = asdict(approval) | {"resume_with": 'true, false, or {"approved": …, "note": …, "value": …}'}
        while True:
            given = interrupt(shown)
            given = {"approved": given} if isinstance(given, bool) else given
            if isinstance(given, dict) and isinstance(given.get("approved"), bool):
                note, value = str(given.get("note") or ""), given.get("value", approval.value)
                return Answer(approved=given["approved"], note=note, value=value)


class _StudioServices(Services):
    journal_kind = _StudioJournal


def _client() -> InternalClient:
    """Open a client with its own home: the command line cannot resume runs that the server checkpoints."""
    return InternalClient(home=home.home() / "studio", db="")


def _given(runtime: Runtime[Choices]) -> Json:
    return {key: value for key, value in asdict(runtime.context or Choices()).items() if value is not None}


@asynccontextmanager
async def _opened(run_id: str, given: Json) -> AsyncIterator[tuple[Json, Context]]:
    async with _client() as client:
        database = client.backend.database
        stored = await database.read(lambda sql: runs.get(sql, run_id))
        settings = config.replace(stored.settings, given)
        services = _StudioServices(
            stored.run, settings, home=client.home, database=database, model_objects={}
        )
        try:
            await services.accounts.charge_unfinished()
            yield stored.turn_input, services.context
        finally:
            await services.close()
            await database.write(
                lambda sql: runs.update(sql, run_id, seconds=services.budget_tracker.seconds)
            )


def _graph(name: str) -> Any:
    agent = Registry().get(name)
    inner = graph_of(agent)
    assert agent.input

    async def submit(state: Any, runtime: Runtime[Choices]) -> State:
        async with _client() as client:
            given = state.model_dump(mode="json", exclude_unset=True)
            return {"run_id": (await client.submit(name, given, **_given(runtime))).id}

    async def work(state: State, runtime: Runtime[Choices]) -> State:
        async with _opened(state["run_id"], _given(runtime)) as (start, context):
            ending = outcome.finished(await inner.ainvoke(start, context=context))
        return {"status": ending.status, "reason": ending.reason, "output": ending.output or {}}

    return (
        StateGraph(State, Choices, input_schema=agent.input, output_schema=Ending)
        .add_node("submit", submit, input_schema=agent.input)
        .add_node("work", work)
        .add_edge(START, "submit")
        .add_edge("submit", "work")
        .compile(name=name)
    )


# As real attributes, because the server looks for them in the module's dictionary.
globals().update({name: _graph(name) for name in BUILT_IN})
