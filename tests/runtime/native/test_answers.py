"""An answer reaches only its own question, and an approved effect runs once."""

import itertools
import os
import random
import signal
import threading
import time
import uuid
from collections import Counter
from datetime import datetime
from functools import partial

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command as Update
from langgraph.types import RetryPolicy, interrupt

from doggedly import Agent, Budget, Client
from tests.runtime.native.graphs import payments
from tests.runtime.native.graphs.payments import PAYEES, line
from tests.support.forking import Command
from tests.support.graphs import begin

HELLO = {"messages": [{"role": "user", "content": "Pay them."}]}
SHAPES = [
    "tool_node",
    "blocking_tool_node",
    "same_words",
    "context",
    "subgraphs_in_tools",
    "own_tool_node",
    "agent",
    "threads",
    "gather",
    "tasks",
    "subgraphs",
]
# The node's own code is not kept from running again after a kill, so these are only answered.
UNKILLED = ["plain_threads", "plain_queued", "plain_gather", "plain_tasks"]
SEEDS = int(os.environ.get("ANSWER_SEEDS", 1))


def die_at(moment, place):
    """Kills this process just before or after a payment, or at one of its transactions."""
    from doggedly.runtime.storage.sqlite import SqliteBackend

    owner, name = (payments, "record") if place == "payment" else (SqliteBackend, "_transact")
    original, moments, turn = getattr(owner, name), itertools.count(), threading.Lock()

    def deadly(*args):
        with turn:
            if next(moments) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
            result = original(*args)
            if next(moments) == moment:
                os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, deadly)


def payee_of(approval):
    return next((name for name in PAYEES if name in approval.question + approval.detail), None)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("shape", SHAPES + UNKILLED)
async def test_any_order_of_answers_and_kills_pays_each_approved_payee_once(
    shape, seed, effects, monkeypatch
):
    chance = random.Random(f"{shape} {seed}")
    kills, given, cut_off, expected = 0 if shape in UNKILLED else 2, [], {}, {}
    async with Client() as client:
        run = await client.submit(f"{payments.__name__}:{shape}", HELLO)
        while run.status != "succeeded":
            assert len(given) < 20, "It keeps asking."
            monkeypatch.setenv("TIMING", str(chance.random()))
            if kills and given and chance.random() < 0.6:
                kills -= 1
                place, last = chance.choice([("payment", 2), ("transaction", 70)])
                Command("resume", run.id, before=partial(die_at, chance.randrange(last), place)).wait()
                run = await client.get(run.id)
            else:
                run = await client.work(run.id)
                assert run.status in ("waiting", "succeeded"), run.reason
            paid = dict(each.split(": ") for each in effects())
            assert len(paid) == len(effects()) and paid.items() <= expected.items()
            for approval in chance.sample(run.approvals, chance.randint(0, len(run.approvals))):
                name, words = payee_of(approval), f"yes {len(given)}"
                if approval.kind == "effect":
                    cut_off[name] = True
                    answer = {"approve": bool(paid) if name is None else name in paid}
                else:
                    assert name not in expected, f"{name} was asked about twice"
                    value = (
                        {"note": words} if shape == "context" or chance.random() < 0.5 else {"value": words}
                    )
                    answer = {"approve": chance.random() < 0.75, **value}
                    expected[name] = words if answer["approve"] else "refused"
                given.append((approval.id, answer))
                for id, repeated in (given[-1], chance.choice(given)):
                    await client.answer(run.id, id, **repeated)
    said = run.output.get("said") or [
        each["content"] for each in run.output["messages"] if each["type"] == "tool"
    ]
    for name, result in zip(PAYEES, said, strict=True):
        if not (cut_off.keys() & {name, None} and "cut off" in result):
            assert (result, paid.get(name, "refused")) == (f"{name}: {expected[name]}", expected[name])


def mine(graph):
    return Client(agents=[Agent(name="mine", build=lambda: graph)])


async def approved(client, run, **answer):
    await client.answer(run.id, run.approvals[0].id, approve=True, **answer)
    return await client.work(run.id)


@pytest.mark.slow
async def test_tools_that_middleware_approved_go_to_a_person_when_they_are_cut_off(effects):
    async with Client() as client:
        run = await begin(client, f"{payments.__name__}:middleware", HELLO)
        await client.answer(run.id, run.approvals[0].id, approve=True)
        assert Command("resume", run.id, before=partial(die_at, 1, "payment")).wait() == -signal.SIGKILL
        run = await client.work(run.id)
        assert {approval.kind for approval in run.approvals} == {"effect"}
        while run.approvals:
            run = await approved(client, run)
    assert (run.status, set(Counter(effects()).values())) == ("succeeded", {1})


@pytest.mark.slow
async def test_a_tool_that_needed_no_approval_just_runs_again_when_it_is_cut_off(effects):
    async with Client() as client:
        run = await client.submit(f"{payments.__name__}:unapproved", {})
        assert Command("resume", run.id, before=partial(die_at, 3, "payment")).wait() == -signal.SIGKILL
        run = await client.work(run.id)
    assert (run.status, effects()) == ("succeeded", ["ann: True", "bob: True", "bob: True", "cat: True"])


@pytest.mark.slow
async def test_a_fork_asks_again_before_it_repeats_an_effect(effects):
    async def work(state, runtime):
        async def pay():
            return payments.transfer.func("ann", answer.note)

        answer = await runtime.context.ask("Pay?")
        return {"said": [await runtime.context.once(f"paying {answer.note}", pay)]}

    async with Client(agents=[Agent(name="mine", build=lambda: line(("work", work)))]) as client:
        run = await approved(client, await begin(client), note="5")
        for step in (1, 2):
            fork = await client.work((await client.fork(run.id, at=step)).id)
            assert (fork.status, len(effects())) == ("waiting", step)
            assert (await approved(client, fork, note=f"{step}")).output["said"] == [f"ann: {step}"]


def calling(*tools, **options):
    calls = [{"name": each.name, "args": {}, "id": each.name} for each in tools]
    graph = StateGraph(payments.State).add_node(
        "plan", lambda _: {"messages": [AIMessage("", tool_calls=calls)]}
    )
    return (
        graph.add_node("tools", ToolNode(tools), **options).add_edge(START, "plan").add_edge("plan", "tools")
    )


@pytest.mark.slow
async def test_a_finished_tool_keeps_its_command_and_artifact_through_a_budget_pause_and_a_question():
    ran, seen = [], []

    @tool(response_format="content_and_artifact")
    def measure() -> tuple:
        """Measure."""
        ran.append("measure")
        return "Measured.", {(1, 2)}

    @tool
    def rename() -> Update:
        """Rename."""
        ran.append("rename")
        return Update(update={"name": "ann", "messages": [ToolMessage("Renamed.", tool_call_id="rename")]})

    @tool
    def write() -> str:
        """Write."""
        return interrupt(FakeListChatModel(responses=["Send?"]).invoke("Hi").text)

    graph = calling(measure, rename, write).add_node("look", seen.append).add_edge("tools", "look")
    async with mine(graph) as client:
        run = await approved(client, await begin(client, budget=Budget(calls=0)))
        run = await approved(client, run, note="Sent.")
    assert (run.output["name"], sorted(ran)) == ("ann", ["measure", "rename"])
    assert [(each.text, each.artifact) for each in seen[0]["messages"][1:]] == [
        ("Measured.", {(1, 2)}),
        ("Renamed.", None),
        ("Sent.", None),
    ]


async def test_an_approved_tool_that_the_budget_stops_halfway_goes_to_a_person(effects):
    @tool
    def pay() -> str:
        """Pay, then write a receipt."""
        payments.settle("ann", interrupt("Pay?"))
        return FakeListChatModel(responses=["Paid."]).invoke("Hi").text

    async with mine(calling(pay)) as client:
        run, kinds = await begin(client, budget=Budget(calls=0)), []
        while run.approvals:
            kinds.append(run.approvals[0].kind)
            run = await approved(client, run)
    assert (run.status, kinds, effects()) == ("succeeded", ["interrupt", "budget", "effect"], ["ann: True"])


@pytest.mark.slow
async def test_a_tool_may_ask_twice_and_be_retried_and_a_fork_asks_again():
    tries = itertools.count()

    @tool
    def pay() -> str:
        """Pay."""
        answers = f"{interrupt('Sure?')} {interrupt('Sure?')}"
        if not next(tries):
            raise ConnectionError
        return answers

    async with mine(calling(pay, retry_policy=RetryPolicy(initial_interval=0, jitter=False))) as client:
        run = await approved(client, await approved(client, await begin(client), note="a"), note="b")
        fork = await client.work((await client.fork(run.id, at=3)).id)
        fork = await approved(client, await approved(client, fork, note="c"), note="d")
    assert [each.output["messages"][-1]["content"] for each in (run, fork)] == ["a b", "c d"]


async def test_the_time_of_asking_and_a_new_id_do_not_make_another_question():
    @tool
    def pay(key: str) -> str:
        """Pay."""
        return interrupt({"at": datetime.now(), "clock": time.time(), "id": uuid.uuid4(), "key": key})

    async with mine(line(("ask", lambda _: {"said": [pay.invoke(uuid.uuid4().hex)]}))) as client:
        assert (await approved(client, await begin(client), note="Go.")).output["said"] == ["Go."]


async def test_a_question_that_has_changed_is_asked_again_and_the_log_says_why():
    prices = iter([10, 1000, 1000])
    async with mine(line(("ask", lambda _: {"said": [interrupt(f"Pay {next(prices)}?")]}))) as client:
        run = await approved(client, await begin(client), note="ten")
        assert [approval.question for approval in run.approvals] == ["Pay 1000?"]
        assert any(["“Pay 10?” was not used" in event.message async for event in client.events(run.id)])
        assert (await approved(client, run, note="more")).output["said"] == ["more"]


async def test_a_graph_with_a_checkpointer_of_its_own_keeps_langgraphs_interrupt():
    own = line(("ask", lambda _: {"said": [interrupt("Go?")]})).copy({"checkpointer": InMemorySaver()})

    def answer_it(state):
        thread = {"configurable": {"thread_id": uuid.uuid4().hex}}
        own.invoke({}, thread)
        return {"said": own.invoke(Update(resume="itself"), thread)["said"]}

    async with mine(line(("outer", answer_it))) as client:
        assert (await begin(client)).output["said"] == ["itself"]
    assert answer_it({}) == {"said": ["itself"]}


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["middleware", "tool_node"])
@pytest.mark.parametrize("approve", [True, False])
async def test_no_fork_runs_an_approved_tool_without_asking(effects, shape, approve):
    async with Client() as client:
        run = await begin(client, f"{payments.__name__}:{shape}", HELLO)
        while run.approvals:
            run = await approved(client, run)
        for step in await client.history(run.id):
            before = len(effects())
            fork = await client.work((await client.fork(run.id, at=step.number)).id)
            assert len(effects()) == before
            paid = len(PAYEES) if approve and fork.approvals else 0
            while fork.approvals:
                await client.answer(fork.id, fork.approvals[0].id, approve=approve)
                fork = await client.work(fork.id)
            assert (fork.status, len(effects()) - before) == ("succeeded", paid)
