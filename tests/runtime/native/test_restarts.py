"""What a node gets when it starts again: after a question, in a replay, or after a cancelled turn."""

import asyncio
import gc
import itertools
import json
import time
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.thread import _global_shutdown_lock
from dataclasses import dataclass, field

import numpy
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt
from pydantic import BaseModel, HttpUrl, PrivateAttr, field_validator

from doggedly import Agent, Budget
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.exports import replay
from doggedly.runtime.exports.file import read_export
from doggedly.testing import ScriptedModel
from tests.runtime.native.graphs import payments
from tests.runtime.native.graphs.payments import line, transfer
from tests.runtime.native.test_answers import HELLO, approved, calling
from tests.support.graphs import begin
from tests.support.servers import calls


def mine(graph):
    graph = graph if hasattr(graph, "nodes") else line(("work", graph))
    reply = lambda text: {"messages": [{"role": "user", "content": text}]}  # noqa: E731
    return InternalClient(agents=[Agent(name="mine", build=lambda: graph, reply=reply)])


async def to_the_end(client, run):
    for _ in range(8):
        run = await approved(client, run) if run.approvals else run
    return run


async def replayed(client, data):
    (file := client.home / "run.json").write_text(json.dumps(data))
    run = await client.work((await replay.replay(client, read_export(file), file, trust=True)).id)
    assert await replay.difference(client, read_export(file), run) is None
    return run


def results(run):
    return run.output.get("said") or [each["content"] for each in run.output["messages"]]


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["same_words", "middleware", "threads", "subgraphs_in_tools"])
async def test_a_replay_runs_no_approved_tool_with_or_without_its_result(shape, effects):
    async with mine(getattr(payments, shape)) as client:
        run = await to_the_end(client, await begin(client, input=HELLO))
        data = await replay.export(client, run.id)
        again = await replayed(client, data)
        assert (
            results(again)
            == results(await replayed(client, await replay.export(client, again.id)))
            == results(run)
        )
        answers = [each | {"in_tool": False} for each in data["answers"]]
        bare = await replayed(client, data | {"effects": [], "answers": answers})
    assert (bare.status, "has no result for" in bare.reason, len(effects())) == ("interrupted", True, 3)


async def test_a_replay_skips_what_is_inside_a_tool_and_gives_back_its_masked_result_or_error():
    key, ran = "sk-proj-" + "aB3dE5fG7h" * 4, []
    chat = FakeListChatModel(responses=["inside", "outside"])

    @tool
    def look(fails: bool) -> dict:
        """Look."""
        answer = interrupt("Go?")
        ran.append(fails)
        if fails:
            raise KeyError("gone")
        return {"key": key, (1, 2): {b"\xff"}, "said": (chat.invoke("Hi").text, answer)}

    def work(state):
        found = look.invoke({"fails": False})
        assert found[1, 2] == {b"\xff"}
        said = [*found["said"], found["key"], interrupt("Go?"), chat.invoke(str(time.time())).text]
        return {"said": said}

    def fail(state):
        try:
            look.invoke({"fails": True})
        except KeyError:
            return {"said": ["caught"]}

    embed = ("embed", lambda _: {"said": [len(DeterministicFakeEmbedding(size=2).embed_query("a"))]})
    async with mine(line(("work", work), ("fail", fail), embed)) as client:
        run = await approved(client, await approved(client, await begin(client), note="a"), note="b")
        data = await replay.export(client, (await approved(client, run)).id)
        again = await replayed(client, data)
    assert again.output["said"] == ["inside", "a", "[secret]", "b", "outside", "caught", 2]
    assert (ran, key in json.dumps(data)) == ([False, True], False)


async def test_a_replay_calls_nothing_that_a_result_names(effects, tmp_path):
    async with mine(lambda _: {"said": [transfer.invoke({"name": "ann"})]}) as client:
        data = await replay.export(client, (await begin(client)).id)
        data["effects"][0]["outcome"]["result"] = {"__packed__": [1, ["os", "mkdir", [str(tmp_path / "x")]]]}
        await replayed(client, data)
    assert ((tmp_path / "x").exists(), len(effects())) == (False, 1)


@pytest.mark.slow
async def test_a_call_whose_arguments_change_runs_once_on_one_approval(effects):
    def work(state):
        said = []
        for name in ("ann", "bob"):
            interrupt(f"Pay {name}?")
            said += [transfer.invoke({"name": f"{name} {uuid.uuid4().hex[:8]}"}) for _ in range(2)]
        interrupt("Done?")
        return {"said": said}

    async with mine(work) as client:
        run = await approved(client, await approved(client, await approved(client, await begin(client))))
        again = await replayed(client, await replay.export(client, run.id))
    assert run.output["said"] == again.output["said"] == effects()


@pytest.mark.slow_cases
@pytest.mark.parametrize(("same", "paid"), [(True, ["0: True"]), (False, ["0: True", "2: True"])])
async def test_a_person_says_whether_a_changed_call_is_new_if_the_node_had_not_got_further(
    effects, same, paid
):
    names = itertools.count()

    def work(state):
        interrupt("Pay?")
        said = transfer.invoke({"name": str(next(names))})
        FakeListChatModel(responses=["a"]).invoke("Hi")
        return {"said": [said]}

    async with mine(work) as client:
        run = await approved(client, await approved(client, await begin(client, budget=Budget(calls=0))))
        assert "Is that the same call?" in run.approvals[0].question
        await client.answer(run.id, run.approvals[0].id, approve=same)
        assert ((await client.work(run.id)).output["said"], effects()) == (paid[-1:], paid)


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    ("asks", "words", "times"), [(True, "Go on without", 1), (False, "Run it again?", 2)]
)
async def test_a_result_that_cannot_be_stored_goes_to_a_person(asks, words, times):
    ran = []

    @tool
    def connect() -> object:
        """Connect."""
        ran.append(asks and interrupt("Connect?"))
        return object()

    async with mine(lambda _: {"said": [bool(connect.invoke({})), interrupt("Done?")]}) as client:
        run = await begin(client)
        while run.approvals[0].kind != "effect":
            run = await approved(client, run)
        assert (words in run.approvals[0].question, len(ran)) == (True, 1)
        assert ((await approved(client, run)).status, len(ran)) == ("succeeded", times)


async def first_chunks(chat, way):
    read = []
    if way == "kept":
        stream = chat.stream("Hi")
        return [next(stream).text, next(stream).text], stream
    if way == "async":
        async for chunk in chat.astream("Hi"):
            if chunk.text == "#":
                break
            read.append(chunk.text)
        return read, None
    return [each.text for each in itertools.takewhile(lambda each: each.text != "#", chat.stream("Hi"))], None


@pytest.mark.slow
@pytest.mark.parametrize("way", ["blocking", "async", "kept"])
async def test_a_stream_that_is_left_early_is_paid_for_once(way):
    replies = iter(["ab#c", "de#f", "gh#i"])

    async def work(state):
        read, _stream = await first_chunks(FakeListChatModel(responses=[next(replies)]), way)
        return {"said": [*read, interrupt(read)]}

    async with mine(work) as client:
        run = await approved(client, await begin(client))
    assert (run.output.get("said"), run.usage.calls) == (["a", "b", True], 1)


@pytest.mark.slow
async def test_a_stream_may_be_collected_while_a_pool_takes_a_job():
    def work(state):
        cycle = [FakeListChatModel(responses=["abc"]).stream("Hi")]
        cycle.append(cycle)
        said = next(cycle[0]).text
        with _global_shutdown_lock:
            del cycle
            gc.collect()
        return {"said": [said, interrupt("Go?")]}

    async with mine(work) as client:
        run = await approved(client, await begin(client))
    assert (run.output["said"], run.usage.calls) == (["a", True], 1)


async def test_a_stream_that_is_read_further_after_a_question_is_not_cut_short():
    def work(state):
        chunks = FakeListChatModel(responses=["abc"]).stream("Hi")
        return {"said": [each.text for each in chunks if each.text != "b" or interrupt("Go on?")]}

    async with mine(work) as client:
        run = await approved(client, await begin(client))
        again = await replayed(client, await replay.export(client, run.id))
    assert (run.output["said"], run.usage.calls, again.status) == (["a", "b", "c"], 2, "succeeded")


@pytest.mark.slow
@pytest.mark.parametrize("way", ["batch", "abatch", "pool", "gather"])
async def test_equal_parallel_prompts_keep_their_replies(way):
    chat, passes = FakeListChatModel(responses=[*"abcd"]), []

    def one(place):
        time.sleep((place if len(passes) % 2 else 3 - place) / 30)
        return chat.invoke("Slogan").text

    async def work(state):
        if way == "pool":
            with ThreadPoolExecutor() as pool:
                found = list(pool.map(one, range(4)))
        elif way == "gather":
            found = await asyncio.gather(*(asyncio.to_thread(one, place) for place in range(4)))
        else:
            found = getattr(RunnableLambda(one), way)([*range(4)])
        passes.append(await found if way == "abatch" else found)
        return {"said": [interrupt("Publish the first?")]}

    async with mine(work) as client:
        run = await approved(client, await begin(client))
        passes.append(passes[0])  # so that the replay starts in the other order
        await replayed(client, await replay.export(client, run.id))
    assert (passes, run.usage.calls) == ([passes[0]] * 5, 4)


def in_turn(order, step):
    """A node that gathers `step` for two names. `order[0]` lists those that get to it, in order."""

    async def work(state, runtime):
        turns = {name: asyncio.Event() for name in order[0]}
        turns[order[0][0]].set()

        async def one(name):
            if name not in turns:
                await runtime.context.ask(f"Begin with {name}?")
            await turns[name].wait()
            try:
                return await step(runtime.context, name)
            finally:
                turns[order[0][-1]].set()

        said = await asyncio.gather(one("ann"), one("bob"))
        await runtime.context.ask("Done?")
        return {"said": said}

    return work


async def asking(context, name):
    return (await context.ask("Pay?")).note


async def asking_beside_a_tool(context, name):
    if name == "bob":
        await transfer.ainvoke({"name": name})
    return await asking(context, name)


async def paying_once(context, name):
    async def pay():
        return transfer.func(name).partition(":")[0]

    return await context.once("paying", pay)


@pytest.mark.slow
@pytest.mark.parametrize("step", [asking, asking_beside_a_tool, paying_once])
@pytest.mark.parametrize("orders", ["ann bob, bob ann", "bob ann, ann bob", "bob, ann bob"])
async def test_equal_parallel_questions_and_effects_keep_their_results(step, orders, effects):
    first, later = order = [each.split() for each in orders.split(",")]
    names = iter([*first, "ann"])
    async with mine(in_turn(order, step)) as client:
        run = await begin(client)
        order[0] = later
        while run.approvals:
            for each in run.approvals:
                note = next(names) if each.question == "Pay?" else ""
                await client.answer(run.id, each.id, approve=each.kind != "effect", note=note)
            run = await client.work(run.id)
        assert (run.output["said"], len(effects())) == (["ann", "bob"], len(set(effects())))
        again = await replayed(client, await replay.export(client, run.id))
    assert again.output["said"] == ["ann", "bob"]


async def test_effects_and_questions_that_move_to_another_branch_are_not_repeated(effects):
    names = ["ann", "bob"]

    async def work(state, runtime):
        async def one(name):
            async def pay():
                return transfer.func(name, uuid.uuid4().hex)

            await runtime.context.once(f"paying {name}", pay)
            return (await runtime.context.ask(f"Thank {name}?")).note

        return {"said": await asyncio.gather(*map(one, names))}

    async with mine(work) as client:
        run = await begin(client)
        names.reverse()
        for each in run.approvals:
            await client.answer(run.id, each.id, approve=True, note=each.question)
        run = await client.work(run.id)
    assert (run.output.get("said"), len(effects())) == (["Thank bob?", "Thank ann?"], 2)


def paying(seen):
    asked = [("transfer", {"name": name}) for name in seen.last.split()[1:]]
    return calls(*asked) if seen.last.startswith("Pay") else "Fine."


async def test_a_reply_drops_a_cancelled_turn_unless_it_has_acted(server, effects):
    server.answer = paying
    asking = HumanInTheLoopMiddleware({"transfer": True}, interrupt_mode="per_call")
    async with mine(create_agent(ChatOpenAI(model="m"), [transfer], middleware=[asking])) as client:

        async def say(text):
            await client.reply(run.id, text)
            return await client.work(run.id)

        run = await begin(client, input={"messages": [("user", "Hi")]})
        for _ in range(2):
            await client.cancel((await say("Pay cat")).id)
        assert results(await say("Hello")) == ["Hi", "Fine.", "Hello", "Fine."]
        await client.cancel((await approved(client, await say("Pay ann bob"))).id)
        await client.cancel((await say("Pay cat")).id)
        run = await say("Bye")
        again = await replayed(client, await replay.export(client, run.id))
        assert (again.status, results(again)) == ("succeeded", results(run))
        await client.cancel((await say("Pay cat")).id)
        assert (await replayed(client, await replay.export(client, run.id))).status == "cancelled"
    assert results(run)[4:] == [
        "Pay ann bob",
        "",
        "ann: True",
        "The turn was stopped, and no run of this call is on record.",
        "Bye",
        "Fine.",
    ]
    assert effects() == ["ann: True"]


@pytest.mark.slow
async def test_a_replay_gives_a_cancelled_turn_nothing_of_the_later_ones():
    chat = FakeListChatModel(responses=[*"abcdef"])

    def work(state):
        chat.invoke("Hi")
        return {"said": [chat.invoke("Hi").text, interrupt("Go?")]}

    async with mine(work) as client:
        run = await approved(client, await begin(client), note="first")
        for budget in (None, Budget(calls=3), Budget(calls=9)):  # not begun, at a call, at the question
            await client.reply(run.id, "Again")
            if budget:
                await client.work(run.id, budget=budget)
            await client.cancel(run.id)
        await client.reply(run.id, "Again")
        run = await approved(client, await client.work(run.id), note="last")
        again = await replayed(client, await replay.export(client, run.id))
        twice = await replayed(client, await replay.export(client, again.id))
    assert (
        run.output["said"] == again.output.get("said") == twice.output["said"] == ["b", "first", "a", "last"]
    )


async def test_ask_is_told_of_the_effects_of_a_cancelled_turn(effects):
    pay = [ScriptedModel.call("transfer", name=name) for name in ("ann", "bob")]
    model = ScriptedModel(["Hi.", pay, "Yes.", "Bye."])
    given = {"question": "Hi", "tools": [f"{payments.__name__}:transfer"], "approve": ["transfer"]}
    async with InternalClient(model=model) as client:
        run = await begin(client, "ask", given)
        await client.reply(run.id, "Pay both")
        await client.cancel((await approved(client, await client.work(run.id))).id)
        for text in ("Is Ann paid?", "Thanks"):
            await client.reply(run.id, text)
            await client.work(run.id)
    async with InternalClient() as client:
        again = await replayed(client, await replay.export(client, run.id))
    assert (again.status, again.output.get("answer")) == ("succeeded", "Bye."), again.reason
    *_, told, _, last = model.requests[-1].messages
    assert ("returned: ann: True" in told.text, "bob" in told.text, last.text) == (True, False, "Thanks")
    assert not any(isinstance(each, AIMessage) and each.tool_calls for each in model.requests[-1].messages)


async def test_a_graph_without_a_store_gets_one_that_lasts_for_the_run():
    keep = ("keep", lambda _: get_store().put(("notes",), uuid.uuid4().hex, {"likes": "tea"}))
    find = ("find", lambda _: {"said": [interrupt("Go?"), len(get_store().search(("notes",)))]})
    async with mine(line(keep, find)) as client:
        for _ in range(2):
            assert (await approved(client, await begin(client))).output["said"] == [True, 1]


async def test_a_tool_that_takes_the_runtime_causes_no_warning():
    @tool
    def who(runtime: ToolRuntime) -> str:
        """Who."""
        return "ann"

    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        async with mine(calling(who)) as client:
            assert results(await begin(client))[-1] == "ann"
    assert not [each for each in raised if "Pydantic" in str(each.message)]


class Price(BaseModel):
    cents: int
    link: HttpUrl
    _seen: int = PrivateAttr(0)

    @field_validator("cents")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100


@dataclass
class Cart:
    price: Price
    total: float = field(init=False, default=0)


async def test_values_that_their_constructors_would_change_are_kept():
    cart, seen = Cart(Price(cents=1, link="https://example.com/a")), []
    cart.total, cart.price._seen = numpy.float64(2), 3
    look = ("look", lambda state: interrupt("Go?") and seen.extend(state["said"]))
    async with mine(line(("make", lambda _: {"said": [cart]}), look)) as client:
        run = await approved(client, await begin(client))
        assert (await client.moment(run.id, at=3)).state["said"][0]["price"]["cents"] == 100
    assert (seen, repr(seen), seen[0] is cart) == ([cart], repr([cart]), False)


async def test_a_rate_limit_inside_a_stream_costs_nothing_and_leaves_the_run_resumable():
    class Limited(FakeListChatModel):
        def _call(self, *args, **options):
            raise ValueError("rate_limit_exceeded: Slow down.")

    async with mine(lambda _: Limited(responses=[]).invoke("Hi")) as client:
        run = await begin(client)
    assert (run.status, run.usage.calls) == ("interrupted", 0)
