"""A user's state comes back from a checkpoint as it was, or the run names the key."""

import enum
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple, TypedDict
from zoneinfo import ZoneInfo

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send, interrupt
from pydantic import BaseModel, Field

import doggedly
from tests.support.graphs import begin


class Colour(enum.StrEnum):
    RED = "red"


class Point(NamedTuple):
    x: Any


@dataclass(frozen=True)
class Box:
    inside: Any


class Form(BaseModel):
    anything: Any
    renamed: int = Field(alias="Renamed")


VALUES = {
    "pairs": {(1, 2)},
    "nested": [{"a": (1, [(2,), frozenset({(3, 4)})])}],
    "keys": {1: "a", (1, (2,)): "b", None: "c", Colour.RED: "d", Box(1): "e"},
    "collections": [Counter("aab"), OrderedDict(a=(1,)), defaultdict(list, a=[1]), deque([(1,)], maxlen=3)],
    "classes": [Point((1,)), Box((1, Box(2))), Form(anything=Box((1,)), Renamed=2)],
    "messages": [AIMessage("Hi"), ToolMessage("Done", tool_call_id="1", artifact={"at": (1, 2)})],
    "time": datetime(2026, 7, 1, tzinfo=ZoneInfo("Europe/Paris")),
    "colour": Colour.RED,
    "large": 2**80,
    "zero": -0.0,
    "text": "a\ud800",
}
Values = TypedDict("Values", dict.fromkeys([*VALUES, "odd"], Any))


def client_for(url, graph):
    return doggedly.Client(db=url, agents=[doggedly.Agent(name="mine", build=lambda: graph)])


def waiting_with(values, seen):
    def wait(state):
        interrupt("Go on?")
        seen.append(state)

    graph = StateGraph(Values).add_sequence([("make", lambda _: values), wait]).add_edge(START, "make")
    return graph.add_conditional_edges("make", lambda _: [Send("wait", {"pairs": VALUES["pairs"]})])


async def approved(client, run):
    for approval in run.approvals:
        await client.answer(run.id, approval.id, approve=True)
    return await client.work(run.id)


@pytest.mark.slow_cases
async def test_every_value_keeps_its_type_across_a_question_and_in_a_fork(url):
    seen = []
    async with client_for(url, waiting_with(VALUES, seen)) as client:
        run = await begin(client)
        assert (await approved(client, run)).status == "succeeded"
        await approved(client, await client.work((await client.fork(run.id, at=3)).id))
        assert (await client.moment(run.id, at=3)).state["pairs"] == [[1, 2]]
    assert sorted(map(repr, seen)) == sorted(map(repr, [VALUES, {"pairs": {(1, 2)}}] * 2))


@pytest.mark.slow_cases
async def test_a_value_that_would_come_back_changed_stops_the_run_that_needs_it(url):
    class Local(BaseModel):
        name: str

    seen = []
    async with client_for(url, waiting_with({"odd": [Local(name="ann")]}, seen)) as client:
        run = await approved(client, await begin(client))
        assert (await client.moment(run.id, at=3)).state == {"odd": [{"name": "ann"}]}
        fork = await client.work((await client.fork(run.id, at=3)).id)
    for stopped in (run, fork):
        assert (stopped.status, seen) == ("interrupted", [])
        assert "key `odd`" in stopped.reason and "Local" in stopped.reason


@pytest.mark.slow
async def test_a_providers_own_object_in_a_reply_does_not_stop_the_run(url):
    reply, seen = AIMessage("Hi", response_metadata={"reason": HTTPStatus.OK}), []
    async with client_for(url, waiting_with({"odd": reply}, seen)) as client:
        assert (await approved(client, await begin(client))).output["odd"]["content"] == "Hi"


@pytest.mark.slow
async def test_an_object_that_cannot_be_stored_is_named_and_the_mended_graph_resumes(url):
    values = {"text": "a", "odd": {"guard": [threading.Lock()]}}
    async with client_for(url, waiting_with(values, [])) as client:
        run = await begin(client)
        assert (run.status, "key `odd` holds a `lock`" in run.reason) == ("interrupted", True), run.reason
        del values["odd"]
        assert (await approved(client, await client.work(run.id))).output == {"text": "a"}


@pytest.mark.slow_cases
@pytest.mark.parametrize("frequency", [2, 100])
async def test_a_delta_channel_is_shown_at_every_step(url, frequency):
    def newest_first(state, writes):
        return [*reversed(writes), *(state or [])]

    class Log(TypedDict):
        lines: Annotated[list, DeltaChannel(newest_first, snapshot_frequency=frequency)]

    steps = [("a", lambda _: {"lines": 1}), ("b", lambda _: {"lines": 2})]
    steps += [("c", lambda _: {"lines": interrupt("Go on?")}), ("d", lambda _: {"lines": 4})]
    async with client_for(url, StateGraph(Log).add_sequence(steps).add_edge(START, "a")) as client:
        run = await approved(client, await begin(client))
        shown = [(await client.moment(run.id, at=at)).state["lines"] for at in (3, 4, 5, 6)]
        assert shown == [[1], [2, 1], [True, 2, 1], [4, True, 2, 1]]
        fork = await client.fork(run.id, at=4)
        assert (await client.moment(fork.id, at=4)).state == {"lines": [2, 1]}


@pytest.mark.slow_cases
async def test_a_run_finds_what_it_put_in_a_memory_store_when_a_new_one_is_made(url):
    def remember(state, store):
        store.put(("likes",), "ann", {"pets": ("cat",)})
        store.put(("likes",), "bob", {"pets": ("dog",)})
        store.delete(("likes",), "bob")

    def recall(state, store):
        interrupt("Go on?")
        return {
            "text": repr([(each.value, round(each.score)) for each in store.search(("likes",), query="cat")])
        }

    def build():
        store = InMemoryStore(index={"dims": 1, "embed": lambda texts: [[1.0]] * len(texts)})
        return (
            StateGraph(Values)
            .add_sequence([remember, recall])
            .add_edge(START, "remember")
            .compile(store=store)
        )

    async with doggedly.Client(db=url, agents=[doggedly.Agent(name="mine", build=build)]) as client:
        run = await approved(client, await begin(client))
    assert (run.output, run.usage.calls) == ({"text": "[({'pets': ('cat',)}, 1)]"}, 3), run.reason
