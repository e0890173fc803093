"""Every kind of model call, from any thread, is counted, stored and stopped by the budget."""

import asyncio
import json
import queue
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path

import anthropic
import openai
import pytest
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import FakeListChatModel, FakeListLLM, FakeStreamingListLLM
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt

from doggedly import Agent, Budget, Client
from doggedly.base.host import OWNS_PROCESS
from doggedly.testing import ScriptedModel
from tests.cli.test_commands import doggedly
from tests.runtime.native.graphs.payments import line
from tests.server.serving import serve_command
from tests.support.graphs import begin
from tests.support.servers import Fail


def mine(node):
    return Client(agents=[Agent(name="mine", build=lambda: line(("talk", node)))])


class Echo(FakeListChatModel):
    responses: list = []

    def _call(self, messages, *args, **options):
        self.responses.append(messages[-1].text)
        return messages[-1].text


class Worker:
    """A thread that takes its jobs from a queue."""

    def __init__(self):
        self._jobs = queue.Queue()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def _work(self):
        for future, work, item in iter(self._jobs.get, None):
            try:
                future.set_result(work(item))
            except Exception as error:
                future.set_exception(error)

    def map(self, work, items):
        jobs = [(Future(), work, item) for item in items]
        for job in jobs:
            self._jobs.put(job)
        return [future.result() for future, *_ in jobs]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._jobs.put(None)
        self._thread.join()


class Threads(Worker):
    def map(self, work, items):
        found = {}
        threads = [
            threading.Thread(target=lambda item=item: found.update({item: work(item)})) for item in items
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return [found[item] for item in items if item in found]


class Senders(Worker):
    """Threads that put their results in a queue, which the node reads."""

    def map(self, work, items):
        results = queue.Queue()
        for item in items:
            threading.Thread(target=lambda item=item: results.put(work(item))).start()
        return sorted((results.get() for _ in items), key=lambda reply: reply.text)


POOLS = [ThreadPoolExecutor, ThreadPool, Worker, Threads, Senders]


@pytest.mark.slow
@pytest.mark.parametrize("kind", POOLS)
async def test_calls_from_threads_stop_at_the_budget_and_are_not_paid_for_twice(kind):
    chat = Echo()
    with kind() as pool:
        async with mine(
            lambda _: {"said": [each.text for each in pool.map(chat.invoke, "abcdef")]}
        ) as client:
            run = await begin(client, budget=Budget(calls=2))
            assert (run.approvals[0].kind, run.usage.calls, len(chat.responses)) == ("budget", 2, 2)
            run = await client.work(run.id, budget=Budget(calls=6))
    assert (run.output["said"], sorted(chat.responses), run.usage.calls) == ([*"abcdef"], [*"abcdef"], 6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", POOLS)
async def test_runs_that_share_threads_are_each_charged_for_their_own_calls(kind):
    chat, all_in, leave = Echo(), threading.Barrier(3, timeout=60), threading.Event()

    def talk(state):
        list(pool.map(chat.invoke, state["name"]))
        all_in.wait()
        leave.wait(60)

    def outside():
        all_in.wait()
        list(pool.map(chat.invoke, "xyz"))
        leave.set()

    with kind() as pool:
        async with mine(talk) as client:
            working = [begin(client, input={"name": name}) for name in ("ab", "cdef")]
            *runs, _ = await asyncio.gather(*working, asyncio.to_thread(outside))
            for run in runs:
                prompts = [
                    call.prompt[0]["data"]["content"] for call in (await client.moment(run.id, at=2)).calls
                ]
                assert "".join(sorted(prompts)) == run.input["name"]
    assert len(chat.responses) == 9


async def test_a_node_that_catches_the_budgets_pause_still_waits():
    async def talk(state):
        with suppress(Exception):
            reply = await asyncio.get_running_loop().run_in_executor(None, Echo().invoke, "Hi")
            return {"said": [reply.text]}

    async with mine(talk) as client:
        run = await begin(client, budget=Budget(calls=0))
        assert (await client.work(run.id, budget=Budget(calls=1))).output["said"] == ["Hi"]


def lengths(sent):
    class Lengths(Embeddings):
        def embed_documents(self, texts):
            sent.append(texts)
            return [[len(text) / 3] for text in texts]

        def embed_query(self, text):
            return self.embed_documents([text])[0]

    return Lengths()


async def joined(chunks):
    return "".join([chunk async for chunk in chunks])


async def events_text(chat):
    return str((await (await chat.astream_events("Hi", version="v3"))).text)


HI = {"model": "m", "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}


def sdk_stream():
    chunks = openai.OpenAI(max_retries=0).chat.completions.create(**HI, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


async def claude(server):
    async with anthropic.AsyncAnthropic(base_url=server.root, api_key="unused", max_retries=0) as client:
        return (await client.messages.create(**HI | {"model": "claude-sonnet-5-5"})).content[-1].text


@pytest.mark.filterwarnings("ignore:.*is in beta")
async def test_each_kind_of_call_is_stopped_counted_once_and_stored(server):
    server.answer, sent, passes = lambda seen: f"Reply {len(server.requests)}.", [], []
    llm, streaming = FakeListLLM(responses=[*"abcdefgh"]), FakeStreamingListLLM(responses=[*"ijklmnop"])
    chat = ChatOpenAI(model="m")
    calls = [
        lambda: lengths(sent).embed_documents(["a", "bb"]),
        lambda: lengths(sent).aembed_query("c"),
        lambda: llm.batch(["One", "Two"]),
        lambda: llm.ainvoke("Hi"),
        lambda: "".join(llm.stream("Hi")),
        lambda: joined(streaming.astream("Hi")),
        lambda: str(chat.stream_events("Hi", version="v3").text),
        lambda: events_text(chat),
        lambda: openai.OpenAI(max_retries=0).chat.completions.create(**HI).choices[0].message.content,
        sdk_stream,
        lambda: claude(server),
    ]

    async def talk(state):
        passes.append(results := [])
        for call in calls:
            result = call()
            results.append(await result if asyncio.iscoroutine(result) else result)
        return {"said": [interrupt("Done?")]}

    async with mine(talk) as client:
        run = await client.submit("mine", {})
        for allowed in range(len(calls) + 1):
            run = await client.work(run.id, budget=Budget(calls=allowed))
            assert (run.status, run.usage.calls, len(passes[-1])) == ("waiting", allowed, allowed), run.reason
        await client.work(run.id)
        spend = {part.model: part.usage for part in await client.spend(run.id)}
    assert all(results == passes[-1][: len(results)] for results in passes)
    assert passes[-1][:6] == [[[1 / 3], [2 / 3]], [1 / 3], ["a", "b"], "c", "d", "i"]
    assert (passes[-1][6:], len(sent)) == ([f"Reply {number}." for number in range(1, 6)], 2)
    assert spend["anthropic:claude-sonnet-5-5"].cost_usd > 0


async def test_an_sdks_refused_request_costs_nothing_and_leaves_the_run_resumable(server):
    server.answer = lambda seen: Fail(529) if len(server.requests) == 1 else "Hello."
    async with mine(lambda _: {"said": [sdk_stream()]}) as client:
        run = await begin(client)
        assert (run.status, run.usage.calls) == ("interrupted", 0), run.reason
        assert (await client.work(run.id)).output["said"] == ["Hello."]


def test_on_the_command_line_every_thread_belongs_to_the_run(server):
    graph = f"{Path(__file__).with_name('graphs')}/mailbox.py:graph"
    doggedly("run", graph, "--input", "{}", "--id", "mail", "--max-calls", 2, expect=3)
    assert len(server.requests) == 2
    run = json.loads(doggedly("resume", "mail", "--max-calls", 9, "--json").stdout)
    assert (len(run["output"]["replies"]), run["usage"]["calls"], len(server.requests)) == (5, 5, 5)


@pytest.mark.slow
def test_a_server_gives_each_call_of_a_shared_thread_to_its_own_run(server):
    pair = "tests.runtime.native.graphs.mailbox:pair"
    with serve_command("--agent", pair, "--model", "openai:m") as (_, caller):
        for run in map(caller.reaches, [caller.start(pair), caller.start(pair)]):
            assert (run["status"], run["usage"]["calls"]) == ("succeeded", 5)
    assert len(server.requests) == 10


class Service:
    """A thread that was there before the run. A job holds the function that takes its answer."""

    def __init__(self, jobs):
        self.jobs, self.chat = jobs, Echo()
        self.put = getattr(jobs, "put", None) or jobs.append
        threading.Thread(target=self.work, daemon=True).start()

    def work(self):
        while True:
            try:
                job = self.jobs.get() if hasattr(self.jobs, "get") else self.jobs.popleft()
            except IndexError:
                time.sleep(0.005)
                continue
            if job is None:
                return
            prompt, answer = job
            try:
                answer(self.chat.invoke(prompt).text if "1" not in prompt else self.in_pool(prompt))
            except Exception as error:
                answer(error)

    def in_pool(self, prompt):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(self.chat.invoke, prompt).result().text

    def submit(self, prompt):
        self.put((prompt, (future := Future()).set_result))
        return future

    def ask(self, prompt):
        self.put((prompt, (answers := queue.SimpleQueue()).put))
        return answers.get()


@pytest.mark.slow_cases
@pytest.mark.parametrize(
    "way",
    ["a future", "an awaited future", "a queue", "a queue in a coroutine", "a queue that blocks the loop"],
)
@pytest.mark.parametrize("jobs", [queue.SimpleQueue, deque])
async def test_in_a_users_program_a_thread_that_a_node_feeds_is_metered(jobs, way):
    service = Service(jobs())

    def talk(state):
        ask = service.ask if "queue" in way else lambda prompt: service.submit(prompt).result()
        return {"said": [str(ask(f"Number {number}")) for number in range(4)]}

    async def talk_async(state):
        if "blocks" in way:
            return {"said": [str(service.ask(f"Number {n}")) for n in range(4)]}
        if "queue" in way:
            return {"said": [str(await asyncio.to_thread(service.ask, f"Number {n}")) for n in range(4)]}
        return {"said": [str(await asyncio.wrap_future(service.submit(f"Number {n}"))) for n in range(4)]}

    async with mine(talk if way in ("a future", "a queue") else talk_async) as client:
        run = await client.work((await client.submit("mine", {})).id, budget=Budget(calls=2))
        assert (run.status, run.usage.calls, len(service.chat.responses)) == ("waiting", 2, 2), run.reason
        assert isinstance(service.ask("Between runs"), str)
        run = await client.work(run.id, budget=Budget(calls=9))
    service.put(None)
    assert (run.status, run.usage.calls, len(service.chat.responses)) == ("succeeded", 4, 5), run.reason


async def test_the_programs_own_job_on_a_shared_thread_is_not_charged():
    service, begun, go = Service(queue.SimpleQueue()), threading.Event(), threading.Event()

    def talk(state):
        said = [service.submit("The node's").result()]
        begun.set()
        go.wait(60)
        return {"said": said}

    async with mine(talk) as client:
        working = asyncio.create_task(begin(client))
        await asyncio.to_thread(begun.wait, 60)
        await asyncio.wrap_future(service.submit("The program's"))
        go.set()
        assert ((await working).usage.calls, len(service.chat.responses)) == (1, 2)
    service.put(None)


def in_new_thread():
    thread = threading.Thread(target=lambda: (Echo().generate([]), Echo().invoke("Hi")))
    thread.start()
    thread.join()


def greet() -> str:
    """Greet."""
    return Echo().invoke("Hi").text


@pytest.mark.slow_cases
@pytest.mark.parametrize("other", ["the host", "a built-in agent's tool", "a cancelled run"])
async def test_a_run_is_not_charged_for_the_calls_of(other):
    OWNS_PROCESS.set(other != "the host")
    begun, go, ended = ({name: threading.Event() for name in ("mine", "other")} for _ in range(3))
    chat = Echo()

    def talk(state):
        begun[name := state["name"]].set()
        go[name].wait(60)
        try:
            return {"said": [name == "other" and chat.invoke("Hi").text]}
        finally:
            ended[name].set()

    async def start(name):
        run = await client.submit("mine", {"name": name}, id=name)
        working = asyncio.create_task(client.work(run.id))
        await asyncio.to_thread(begun[name].wait, 60)
        return working

    agent = Agent(name="mine", build=lambda: line(("talk", talk)))
    async with Client(agents=[agent], model=ScriptedModel([ScriptedModel.call("greet"), "Hi."])) as client:
        working = await start("mine")
        if other == "the host":
            await asyncio.to_thread(in_new_thread)
            assert "cannot be traced" in str([each.message async for each in client.events("mine")])
        elif other == "a cancelled run":
            cancelled = await start("other")
            await client.cancel("other")
            await cancelled
            go["other"].set()
            await asyncio.to_thread(ended["other"].wait, 60)
        else:
            await begin(client, "ask", {"question": "Hi", "tools": [f"{__name__}:greet"]})
        go["mine"].set()
        assert ((await working).usage.calls, chat.responses) == (0, [])


async def test_a_thread_that_only_adds_to_a_nodes_deque_is_not_charged():
    log, begun, done, chat = deque(), threading.Event(), threading.Event(), Echo()

    def unrelated():
        begun.wait(60)
        log.append(chat.invoke("The program's").text)
        done.set()

    def talk(state):
        log.append("The node's")
        begun.set()
        done.wait(60)
        return {"said": list(log)}

    threading.Thread(target=unrelated).start()
    async with mine(talk) as client:
        run = await begin(client)
    assert (run.output["said"], run.usage.calls) == (["The node's", "The program's"], 0)
