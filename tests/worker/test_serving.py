"""Workers in this process, on a real Postgres and a real Temporal."""

import asyncio
import time
from datetime import timedelta
from queue import SimpleQueue

import pytest
from click.testing import CliRunner
from langgraph.graph import START, StateGraph
from temporalio.client import WorkflowFailureError

import doggedly
from doggedly.base.errors import Broken, DoggedlyError, ProviderError
from doggedly.cli.main import cli
from doggedly.testing import ScriptedModel
from doggedly.worker import serving, workflow
from doggedly.worker.queue import connect, open_queue, workflow_id
from tests.runtime.native.graphs.payments import line
from tests.runtime.native.test_metering import Service
from tests.support.graphs import State, agent, confirm, speak
from tests.support.postgres import free_port
from tests.support.temporal import reaches


async def send(client, queue):
    run = await client.submit("mine", {})
    await queue.dispatch(run.id)
    return run.id


async def workflow_ends(temporal, run_id):
    await (await connect(temporal)).get_workflow_handle(workflow_id(run_id)).result()


class Slow:
    """A script whose first reply comes when the test says so."""

    def __init__(self):
        self.asked, self.answer = asyncio.Event(), asyncio.Event()

    async def __call__(self, request):
        self.asked.set()
        await self.answer.wait()
        return "slow"


@pytest.mark.slow
async def test_a_waiting_run_holds_no_worker(open_client, queue, working, temporal):
    model = ScriptedModel(["first", "second"])
    client = await open_client(model=model, agents=[agent(speak, confirm)])
    async with working(client, jobs=1):
        first = await reaches(client, await send(client, queue), "waiting")
        await workflow_ends(temporal, first.id)
        await reaches(client, await send(client, queue), "waiting")
        await client.answer(first.id, first.approvals[0].id, approve=True)
        await asyncio.gather(*(queue.dispatch(first.id) for _ in range(3)))
        await workflow_ends(temporal, first.id)
        await queue.dispatch(first.id)
        await workflow_ends(temporal, first.id)
    assert (await client.get(first.id)).output == {"said": ["first", True]}
    assert len(model.requests) == 2


@pytest.mark.slow
async def test_an_answer_that_arrives_as_the_activity_ends_is_not_lost(open_client, queue, working):
    client = await open_client(agents=[agent(confirm)])
    take_over = client.take_over

    async def answer_at_the_last_moment(run_id, **options):
        run = await take_over(run_id, **options)
        if run.status == "waiting":
            await client.answer(run_id, run.approvals[0].id, approve=True)
            await queue.dispatch(run_id)
        return run

    client.take_over = answer_at_the_last_moment
    async with working(client):
        assert (await reaches(client, await send(client, queue), "succeeded")).output == {"said": [True]}


@pytest.mark.slow
async def test_an_interrupted_run_is_tried_again_but_not_for_ever(
    open_client, queue, working, temporal, monkeypatch
):
    monkeypatch.setattr(serving, "_LONGEST_WAIT", timedelta(milliseconds=1))
    monkeypatch.setattr(serving, "_MAX_ATTEMPTS", 2)
    model = ScriptedModel([*[ProviderError("stop", "The model is away.")] * 4, "back"])
    client = await open_client(model=model, agents=[agent(speak)])
    async with working(client):
        run_id = await send(client, queue)
        with pytest.raises(WorkflowFailureError):
            await workflow_ends(temporal, run_id)
        assert (len(model.requests), (await client.get(run_id)).status) == (3, "interrupted")
        await queue.dispatch(run_id)
        assert (await reaches(client, run_id, "succeeded")).output == {"said": ["back"]}


@pytest.mark.slow
async def test_a_run_that_the_worker_cannot_start_says_why(open_client, queue, working):
    client = await open_client(agents=[agent(confirm)])
    async with working(await open_client()):
        run = await reaches(client, await send(client, queue), "interrupted")
        await queue.cancel(run.id)
    assert "mine" in run.reason


async def test_cancelling_stops_the_call_and_frees_the_worker(open_client, queue, working, temporal):
    slow = Slow()
    client = await open_client(model=ScriptedModel(slow), agents=[agent(speak)])
    async with working(client):
        run_id = await send(client, queue)
        await slow.asked.wait()
        await queue.cancel(run_id)
        await reaches(client, run_id, "cancelled")
    assert await client.backend.driven([run_id]) == set()
    await queue.cancel(run_id)
    await queue.cancel("never-dispatched")


@pytest.mark.slow
async def test_draining_keeps_the_call_in_flight_and_hands_over_inside_a_subgraph(
    open_client, queue, working
):
    inner = agent(speak, speak).build().compile()
    mine = doggedly.Agent(
        name="mine", build=lambda: StateGraph(State).add_node("inner", inner).add_edge(START, "inner")
    )
    slow = Slow()
    leaving = await open_client(model=ScriptedModel(slow), agents=[mine])
    async with working(leaving) as stop:
        run_id = await send(leaving, queue)
        await slow.asked.wait()
        stop.set()
        await asyncio.sleep(0.05)
        slow.answer.set()
    run = await leaving.get(run_id)
    assert (run.status, run.usage.calls) == ("queued", 1)
    async with working(await open_client(model=ScriptedModel(["next"]), agents=[mine])):
        assert (await reaches(leaving, run_id, "succeeded")).output == {"said": ["slow", "next"]}


async def test_a_step_that_outlasts_the_grace_is_done_again_elsewhere(open_client, queue, working):
    slow = Slow()
    leaving = await open_client(model=ScriptedModel(slow), agents=[agent(speak)])
    async with working(leaving, grace=0):
        run_id = await send(leaving, queue)
        await slow.asked.wait()
    async with working(await open_client(model=ScriptedModel(["again"]), agents=[agent(speak)])):
        assert (await reaches(leaving, run_id, "succeeded")).output == {"said": ["again"]}


@pytest.mark.slow
async def test_a_node_that_blocks_does_not_stop_the_heartbeats(open_client, queue, working, temporal):
    async def block(context):
        time.sleep(workflow._SILENCE.total_seconds() + 2)

    client = await open_client(agents=[agent(block)])
    async with working(client, jobs=2):
        run_id = await send(client, queue)
        await workflow_ends(temporal, run_id)
    history = await (await connect(temporal)).get_workflow_handle(workflow_id(run_id)).fetch_history()
    assert not history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    assert (await client.get(run_id)).status == "succeeded"


async def test_a_wrong_address_or_namespace_names_the_fix(temporal, monkeypatch):
    with pytest.raises(DoggedlyError, match="HOST:PORT"):
        await connect("localhost")
    with pytest.raises(Broken, match="Check that it is running"):
        async with open_queue(f"127.0.0.1:{free_port()}"):
            pass
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "absent")
    with pytest.raises(Broken, match="absent"):
        await connect(temporal)


@pytest.mark.slow
async def test_a_run_that_was_handed_back_does_not_wait_for_the_backlog(
    open_client, queue, working, temporal
):
    slow = Slow()
    leaving = await open_client(model=ScriptedModel(slow), agents=[agent(speak)])
    async with working(leaving, grace=0):
        begun = await send(leaving, queue)
        await slow.asked.wait()
        backlog = [await send(leaving, queue) for _ in range(12)]
        for run_id in backlog:
            handle = (await connect(temporal)).get_workflow_handle(workflow_id(run_id))
            while not (await handle.describe()).raw_description.pending_activities:
                await asyncio.sleep(0.05)
    handle = (await connect(temporal)).get_workflow_handle(workflow_id(begun))

    async def place(_):
        # Handing back takes a moment, in which instant replies could clear the whole backlog.
        while len(model.requests) == 1 and not any(
            each.priority.priority_key == 1
            for each in (await handle.describe()).raw_description.pending_activities
        ):
            await asyncio.sleep(0.05)
        return str(len(model.requests) - 1)

    model = ScriptedModel(place)
    async with working(await open_client(model=model, agents=[agent(speak)])):
        *_, run = [await reaches(leaving, run_id, "succeeded") for run_id in [*backlog, begun]]
    assert int(run.output["said"][0]) < len(backlog)


def test_the_command_needs_a_shared_database():
    result = CliRunner().invoke(cli, ["worker", "--temporal", f"127.0.0.1:{free_port()}"])
    assert result.exit_code == 2
    assert "--db postgresql://" in result.stderr


@pytest.mark.slow
async def test_a_worker_meters_a_thread_that_was_there_before_the_run(open_client, queue, working):
    service = Service(SimpleQueue())
    graph = line(("talk", lambda _: {"said": [service.ask("Hello")]}))
    client = await open_client(agents=[doggedly.Agent(name="mine", build=lambda: graph)])
    async with working(client):
        run = await reaches(client, await send(client, queue), "succeeded")
    service.put(None)
    assert (run.output["said"], run.usage.calls) == (["Hello"], 1)
