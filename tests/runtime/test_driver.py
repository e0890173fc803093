import asyncio
import dataclasses

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import START, StateGraph

import doggedly
from doggedly import Client, DoggedlyError
from doggedly.testing import ScriptedModel
from tests.support.graphs import State, agent, begin, confirm, speak


def test_run_blocks_also_inside_a_running_loop():
    async def notebook_cell():
        return doggedly.run(agent(speak), {}, model=ScriptedModel(["b"]))

    assert doggedly.run(agent(speak), {}, model=ScriptedModel(["a"])).output == {"said": ["a"]}
    assert asyncio.run(notebook_cell()).output == {"said": ["b"]}


async def test_one_id_makes_one_run():
    async with Client(agents=[agent(confirm)]) as client:
        same = await asyncio.gather(*(client.submit("mine", {"said": [1]}, id="one") for _ in range(3)))
        assert await client.runs() == same[:1]
        with pytest.raises(DoggedlyError, match="another input"):
            await client.submit("mine", {"said": [2]}, id="one")


@pytest.mark.parametrize("bad", ["", "../x", "a b", "-a", "a..b", "a.lock", "a.", "a\n", "x" * 101])
async def test_an_id_must_be_safe_as_a_path_and_a_branch(bad):
    async with Client(agents=[agent(confirm)]) as client:
        with pytest.raises(DoggedlyError, match="cannot be a run's id"):
            await client.submit("mine", {}, id=bad)


@pytest.mark.slow
async def test_a_second_driver_is_refused_and_cancel_stops_the_first():
    started = asyncio.Event()

    async def hang(context):
        started.set()
        await asyncio.Event().wait()

    async with Client(agents=[agent(hang)]) as first, Client(agents=[agent(hang)]) as second:
        run = await first.submit("mine", {})
        working = asyncio.create_task(first.work(run.id))
        await started.wait()
        assert (await second.get(run.id)).status == "running"
        with pytest.raises(DoggedlyError, match="Another process"):
            await second.work(run.id)
        await second.cancel(run.id)
        assert (await working).status == "cancelled"


async def test_a_changed_graph_is_refused_not_skipped():
    async with Client(agents=[agent(confirm)]) as client:
        run = await begin(client)
        await client.answer(run.id, run.approvals[0].id, approve=True)
    newer = agent(confirm, version=2)
    for changed, message in ((newer, "version 1"), (agent(speak), "no longer has")):
        async with Client(agents=[changed]) as client:
            with pytest.raises(DoggedlyError, match=message):
                await client.work(run.id)
    async with Client(agents=[dataclasses.replace(newer, resumes=(1,))]) as client:
        assert (await client.work(run.id)).status == "succeeded"


async def test_an_exception_fails_the_run_and_keeps_its_trace():
    async def crash(context):
        raise KeyError("oops\0")

    async with Client(agents=[agent(crash)]) as client:
        run = await begin(client)
        traces = [event.data["trace"] async for event in client.events(run.id) if event.kind == "error"]
    assert (run.status, run.reason[:8]) == ("failed", "KeyError")
    assert "in crash" in traces[0]


async def test_reply_continues_on_the_same_state():
    mine = agent(speak, reply=lambda text: {"said": [text]})
    async with Client(model=ScriptedModel(["a", "c"]), agents=[mine]) as client:
        run = await begin(client)
        await client.reply(run.id, "b")
        assert (await client.work(run.id)).output == {"said": ["a", "b", "c"]}


def nested():
    inner = agent(speak, speak).build().compile()

    async def call_inner(state, runtime):
        return await inner.ainvoke({}, context=runtime.context)

    return StateGraph(State, doggedly.Context).add_node("outer", call_inner).add_edge(START, "outer")


async def test_a_fork_starts_inside_a_subgraph_with_a_hint_and_leaves_the_original_alone():
    model = ScriptedModel(["a", "b", "c"])
    async with Client(model=model, agents=[doggedly.Agent(name="mine", build=nested)]) as client:
        run = await begin(client)
        steps = await client.history(run.id)
        second = next(step for step in steps if step.nodes == ["speak1"])
        assert (second.path, second.calls) == (["outer"], 1)
        moment = await client.moment(run.id, at=second.number)
        assert (moment.state, moment.calls[0].reply["data"]["content"]) == ({"said": ["a"]}, "b")

        fork = await client.work((await client.fork(run.id, at=second.number, hint="Be brief.")).id)
        assert (fork.output, fork.usage.calls) == ({"said": ["a", "c"]}, 1)
        assert (await client.get(run.id), await client.history(run.id)) == (run, steps)
    hint = model.requests[-1].messages[-1]
    assert isinstance(hint, HumanMessage)
    assert "Be brief." in hint.content


async def test_a_bug_of_ours_leaves_the_run_resumable(monkeypatch):
    async with Client(model=ScriptedModel(["Hello."])) as client:
        with monkeypatch.context() as buggy:
            buggy.setattr("doggedly.tools.loop.too_long", lambda *_: 1 / 0)
            run = await begin(client, "ask", {"question": "Hi"})
        assert (run.status, run.reason[:17]) == ("interrupted", "ZeroDivisionError")
        assert (await client.work(run.id)).output["answer"] == "Hello."


async def test_a_reply_to_an_unfinished_run_is_a_hint_for_this_turn_only():
    async def listen(context):
        return await context.services.journal.hints()

    mine = agent(confirm, listen, steerable=True, reply=lambda text: {})
    async with Client(agents=[mine, agent(confirm, name="deaf")]) as client:
        run = await begin(client)
        assert (await client.reply(run.id, "Be brief.")).status == "waiting"
        for expected in (["Be brief."], []):
            (question,) = (await client.work(run.id)).approvals
            await client.answer(run.id, question.id, approve=True)
            assert (await client.work(run.id)).output["said"][-1] == expected
            await client.reply(run.id, "Again.")
        deaf = await begin(client, "deaf")
        with pytest.raises(DoggedlyError, match=f"doggedly approve {deaf.id} --approval"):
            await client.reply(deaf.id, "Hello?")


async def test_an_agent_that_calls_no_model_ignores_the_model_settings(monkeypatch):
    monkeypatch.setenv("DOGGEDLY_MODEL", "anthropic")  # whose key is not set
    async with Client(agents=[agent(confirm, calls_models=False)]) as client:
        assert (await begin(client)).status == "waiting"
