"""The details of running a graph that knows nothing of doggedly."""

import asyncio
import json
import threading
from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from openai import RateLimitError

import doggedly
from doggedly import Budget, Client, DoggedlyError
from tests.support.forking import Command
from tests.support.graphs import State, agent, begin, speak
from tests.support.servers import Fail, Say, calls

GRAPHS = "tests.runtime.native.graphs"
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


def mine(graph):
    return Client(agents=[doggedly.Agent(name="mine", build=lambda: graph)])


def line(*nodes, context=None, **options):
    return (
        StateGraph(State, context).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**options)
    )


async def answered(client, run, **answer):
    await client.answer(run.id, run.approvals[0].id, **answer)
    return await client.work(run.id)


async def notices(client, run):
    return [event.message async for event in client.events(run.id) if event.kind == "notice"]


def check(state):
    return {"said": ["checked"]}


def pay(state):
    return {"said": ["paid"]}


@pytest.mark.slow
async def test_a_rejected_gate_fails_the_run():
    async with mine(line(check, pay, interrupt_before=["pay"])) as client:
        run = await begin(client, yes=True)
        assert (run.approvals[0].question, "checked" in run.approvals[0].detail) == ("Run `pay`?", True)
        run = await answered(client, run, approve=False, note="Too dear.")
    assert (run.status, run.output, "Too dear." in run.reason) == ("failed", {}, True)


@pytest.mark.slow
@pytest.mark.parametrize("gate", [{"interrupt_before": ["pay"]}, {"interrupt_after": ["check"]}])
async def test_a_run_that_stopped_at_a_gate_before_it_could_ask_does_not_pass(gate, monkeypatch):
    async with mine(line(check, pay, **gate)) as client:
        with monkeypatch.context() as crash:
            crash.setattr("doggedly.runtime.outcome.paused", lambda *_: open("/"))  # noqa: SIM115
            run = await begin(client)
        assert (run.status, run.approvals) == ("interrupted", [])
        run = await client.work(run.id)
        assert (await answered(client, run, approve=True)).output == {"said": ["checked", "paid"]}


@pytest.mark.slow
@pytest.mark.parametrize("gate", [{"interrupt_before": ["pay"]}, {"interrupt_after": ["check"]}])
@pytest.mark.parametrize("blocking", [True, False])
async def test_a_subgraph_that_langgraph_cannot_see_does_not_pass_its_gate_after_a_crash(
    gate, blocking, monkeypatch
):
    hidden = {"it": line(check, pay, **gate)}

    async def outer(state):
        return await (asyncio.to_thread(hidden["it"].invoke, {}) if blocking else hidden["it"].ainvoke({}))

    async with mine(line(outer)) as client:
        with monkeypatch.context() as crash:
            crash.setattr("doggedly.runtime.outcome.paused", lambda *_: open("/"))  # noqa: SIM115
            run = await begin(client)
        assert (run.status, run.approvals) == ("interrupted", [])
        for _ in range(2):
            run = await client.work(run.id)
            assert [approval.kind for approval in run.approvals] == ["gate"]
        assert (await answered(client, run, approve=True)).output == {"said": ["checked", "paid"]}


@dataclass
class Who:
    user: str
    visits: int = 1


def greet(state, runtime, config):
    return {"said": [runtime.context.visits, config["configurable"]["user"]]}


async def test_its_own_context_is_checked_and_kept():
    async with mine(line(check, greet, context=Who, interrupt_before=["greet"])) as client:
        for bad, words in ((None, "`user` is missing"), ({"usr": "a"}, "Did you mean `user`")):
            with pytest.raises(DoggedlyError, match=words):
                await client.submit("mine", {}, context=bad)
        run = await begin(client, context={"user": "ann", "visits": "2"})
        assert (await answered(client, run, approve=True)).output == {"said": ["checked", 2, "ann"]}


@pytest.mark.slow
@pytest.mark.parametrize("mode", [{}, {"interrupt_mode": "per_call"}])
@pytest.mark.parametrize(
    ("answer", "refunded", "told"),
    [
        ({"approve": True}, [2], "Refunded."),
        ({"approve": True, "value": {"order": 3}}, [3], "Refunded."),
        ({"approve": False, "note": "Too late."}, [], "Too late."),
    ],
)
async def test_the_middleware_is_approved_edited_or_rejected(server, mode, answer, refunded, told):
    server.answer = lambda seen: (
        "Done." if seen.messages[-1].role == "tool" else calls(("refund", {"order": 2}))
    )
    chat = ChatAnthropic(model="claude-sonnet-5-5", base_url=server.root, api_key="unused", timeout=60)
    graph, done = refunding(chat, True, **mode)
    async with mine(graph) as client:
        run = await begin(client, input=HELLO)
        assert (run.approvals[0].question, run.approvals[0].value) == (
            'Run refund({"order": 2})?',
            {"order": 2},
        )
        run = await answered(client, run, **answer)
    assert (run.status, done, told in server.requests[-1].last) == ("succeeded", refunded, True), run.reason


def refunding(chat, rule, **mode):
    def refund(order: int) -> str:
        """Refund an order."""
        done.append(order)
        return "Refunded."

    done = []
    return create_agent(chat, [refund], middleware=[HumanInTheLoopMiddleware({"refund": rule}, **mode)]), done


async def test_several_calls_and_an_answer_that_the_graph_does_not_allow(server):
    both = calls(("refund", {"order": 1}), ("refund", {"order": 2}))
    server.answer = lambda seen: "Done." if seen.messages[-1].role == "tool" else both
    graph, done = refunding(ChatOpenAI(model="m"), {"allowed_decisions": ["approve", "reject"]})
    async with mine(graph) as client:
        run = await answered(
            client, await begin(client, input=HELLO), approve=True, value=[{"order": 9}, None]
        )
        assert (run.status, "allows only: approve, reject" in (await notices(client, run))[-1]) == (
            "waiting",
            True,
        )
        run = await answered(client, run, approve=True, value=[None, {"order": 2}])
    assert (run.status, done) == ("succeeded", [2])


async def test_an_answer_that_does_not_fit_the_interrupts_schema_is_asked_for_again():
    def age(state):
        return {"said": [interrupt("Age?", response_schema=int)]}

    async with mine(line(age)) as client:
        run = await answered(client, await begin(client), approve=True)
        assert (await answered(client, run, approve=True, value=7)).output == {"said": [7]}


def doggedly_command(*words):
    command = Command(*words)
    assert command.wait() == 0, command.err
    return command


@pytest.mark.slow
def test_a_conversation_prints_its_answer_takes_a_reply_and_replays_without_its_model(server, tmp_path):
    server.answer = lambda seen: f"You said {seen.last}."
    started = doggedly_command("run", f"{GRAPHS}.tool_agent:graph", "--input", json.dumps(HELLO), "--id", "a")
    assert (started.out, "Using" in started.err) == ("You said Hello.\n", False)
    assert doggedly_command("reply", "a", "Bye").out == "You said Bye.\n"
    assert [turn.role for turn in server.requests[-1].messages] == ["user", "assistant", "user"]
    assert "model (openai:gpt-4.1)" in doggedly_command("show", "a", "--at", "2").out
    doggedly_command("export", "a", "--out", str(tmp_path / "a.json"))
    assert doggedly_command("replay", str(tmp_path / "a.json"), "--trust").out == "You said Bye.\n"
    assert len(server.requests) == 2


@pytest.mark.slow
async def test_a_fork_keeps_the_users_classes(server):
    async with Client() as client:
        run = await begin(client, f"{GRAPHS}.workers:graph", {"topic": "cats"})
        fork = await client.fork(run.id, at=len(await client.history(run.id)))
        assert "two" in (await client.work(fork.id)).approvals[0].detail


async def test_a_dollar_cap_needs_the_price_of_the_graphs_own_model(server):
    def talk(state):
        return {"said": [ChatOpenAI(model="house").invoke("Hi").text]}

    async with mine(line(talk)) as client:
        run = await begin(client, budget=Budget(usd=1))
        assert (run.status, "--price openai:house" in run.reason, server.requests) == (
            "interrupted",
            True,
            [],
        )
        run = await client.work(run.id, prices={"openai:house": {"input": 1, "output": 1}})
    assert (run.status, run.usage.cost_usd > 0) == ("succeeded", True)


async def test_the_time_limit_ends_its_call(server):
    async def talk(state):
        await ChatOpenAI(model="m").ainvoke("Hi")

    server.answer = lambda seen: Say("late", delay=600)
    async with mine(line(talk)) as client:
        run = await begin(client, budget=Budget(seconds=3))
    assert (run.status, list(run.approvals[0].value)) == ("waiting", ["max_time"])


@pytest.mark.slow
@pytest.mark.parametrize("status", [401, 529])
async def test_a_providers_error_leaves_the_run_resumable(server, status):
    def talk(state):
        chat = ChatOpenAI(model="m", max_retries=0)
        return {"said": [chat.invoke("One").text, chat.invoke("Two").text]}

    server.answer = lambda seen: Fail(status, "Not now") if len(server.requests) == 2 else seen.last
    async with mine(line(talk)) as client:
        run = await begin(client)
        assert (run.status, "openai:m failed in `talk`" in run.reason) == ("interrupted", True), run.reason
        run = await client.work(run.id)
    assert (run.output, [seen.last for seen in server.requests]) == (
        {"said": ["One", "Two"]},
        ["One", "Two", "Two"],
    )


async def test_a_node_still_catches_its_clients_own_error_and_its_own_bug_fails_the_run(server):
    def talk(state):
        try:
            ChatOpenAI(model="m", max_retries=0).invoke("Hi")
        except RateLimitError:
            return {"said": state["missing"]}

    server.answer = lambda seen: Fail(429)
    async with mine(line(talk)) as client:
        run = await begin(client)
    assert (run.status, run.reason.startswith("KeyError")) == ("failed", True)


async def test_no_call_is_counted_twice_or_outside_a_run():
    def streams_by_invoking(state):
        chat = FakeListChatModel(responses=["a"], disable_streaming=True)
        return {"said": [[chunk.text for chunk in chat.stream("Hi")], len(chat.batch(["1", "2"]))]}

    async with mine(line(streams_by_invoking)) as client:
        run = await begin(client)
        assert (run.output, run.usage.calls, await notices(client, run)) == ({"said": [["a"], 2]}, 3, [])
    async with Client(model=FakeListChatModel(responses=["b"]), agents=[agent(speak)]) as client:
        assert (await begin(client)).usage.calls == 1
    assert FakeListChatModel(responses=["c"]).invoke("Hi").text == "c"


async def test_the_graphs_own_callbacks_are_kept(server):
    def talk(state):
        ChatOpenAI(model="m").invoke("Hi")

    usage = UsageMetadataCallbackHandler()
    async with mine(line(talk).with_config(callbacks=[usage])) as client:
        await begin(client)
    assert list(usage.usage_metadata) == ["m"]


async def test_a_blocking_node_makes_no_more_calls_once_its_run_is_cancelled():
    started, cancelled, outcome = threading.Event(), threading.Event(), asyncio.Queue()
    loop = asyncio.get_running_loop()

    def talk(state):
        started.set()
        cancelled.wait(60)
        try:
            FakeListChatModel(responses=["a"]).invoke("Hi")
        except DoggedlyError as error:
            loop.call_soon_threadsafe(outcome.put_nowait, str(error))

    async with mine(line(talk)) as client:
        run = await client.submit("mine", {})
        working = asyncio.create_task(client.work(run.id))
        await asyncio.to_thread(started.wait, 60)
        await client.cancel(run.id)
        await working
        cancelled.set()
        assert "has stopped" in await asyncio.wait_for(outcome.get(), 60)
