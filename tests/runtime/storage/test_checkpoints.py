"""Whole runs on both databases."""

import math
from typing import Annotated, Any, TypedDict

import pytest
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph

import doggedly
from doggedly.testing import ScriptedModel
from tests.support.graphs import agent, begin, confirm, speak


class Values(TypedDict, total=False):
    text: str
    nested: Any
    number: float
    huge: float
    seen: Any


async def test_a_run_waits_is_answered_elsewhere_and_is_forked(url):
    model = ScriptedModel(["one", "two", "other two"])
    options = {"db": url, "model": model, "agents": [agent(speak, confirm, speak)]}
    async with doggedly.Client(**options) as client:
        run = await begin(client)
    async with doggedly.Client(**options) as client:
        await client.answer(run.id, run.approvals[0].id, approve=True)
        assert (await client.work(run.id)).output == {"said": ["one", True, "two"]}
        steps = await client.history(run.id)
        assert [step.nodes for step in steps] == [["__start__"], ["speak0"], ["confirm1"], ["speak2"], []]
        assert (await client.moment(run.id, at=4)).state == {"said": ["one", True]}
        fork = await client.work((await client.fork(run.id, at=4)).id)
    assert (fork.output, fork.usage.calls) == ({"said": ["one", True, "other two"]}, 1)


@pytest.mark.slow
async def test_state_keeps_values_that_json_columns_refuse(url):
    def write(state):
        return {"text": "a\0b\ud800", "nested": {"k\0": ["\0"]}, "number": math.nan, "huge": 1e22}

    async def read(state, runtime):
        context = runtime.context.for_task("t\0")
        await context.emit("note", state["text"], text=state["text"])
        await context.complete("writer", "\0\ud800")
        await context.once("look\0\ud800", lambda: speak(context))
        await context.ask("Go on?\0\ud800")
        return {"seen": ascii([state["text"][:3], state["nested"], state["number"], state["huge"]])}

    def build():
        return StateGraph(Values, doggedly.Context).add_sequence([write, read]).add_edge(START, "write")

    mine = doggedly.Agent(name="mine", build=build)
    async with doggedly.Client(db=url, model=ScriptedModel(["\0\ud800"] * 2), agents=[mine]) as client:
        run = await begin(client)
        assert run.status == "waiting", run.reason
        await client.answer(run.id, run.approvals[0].id, approve=True)
        run = await client.work(run.id)
    assert run.output["seen"] == ascii(["a\0b", {"k\0": ["\0"]}, math.nan, 1e22])


async def test_a_blocking_node_may_invoke_a_subgraph_with_any_metadata(url):
    inner = StateGraph(Values).add_node("write", lambda _: {"text": "in"}).add_edge(START, "write").compile()

    def outer(state):
        return inner.invoke({}, {"metadata": {"note": "\0\ud800"}})

    mine = doggedly.Agent(
        name="mine", build=lambda: StateGraph(Values).add_node(outer).add_edge(START, "outer")
    )
    async with doggedly.Client(db=url, agents=[mine]) as client:
        run = await begin(client)
        assert run.output == {"text": "in"}, run.reason
        assert ["outer"] in [step.path for step in await client.history(run.id)]


@pytest.mark.slow
async def test_a_delta_channel_is_rebuilt_after_a_wait(url):
    def extend(state, writes):
        return [*(state or []), *(item for write in writes for item in write)]

    class Log(TypedDict):
        lines: Annotated[list, DeltaChannel(extend)]

    async def last(state, runtime):
        return {"lines": [await confirm(runtime.context)]}

    def build():
        steps = [("first", lambda _: {"lines": [1]}), ("second", lambda _: {"lines": [2]}), last]
        return StateGraph(Log, doggedly.Context).add_sequence(steps).add_edge(START, "first")

    async with doggedly.Client(db=url, agents=[doggedly.Agent(name="mine", build=build)]) as client:
        run = await begin(client)
        await client.answer(run.id, run.approvals[0].id, approve=True)
        assert (await client.work(run.id)).output == {"lines": [1, 2, True]}
