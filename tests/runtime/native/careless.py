"""Graphs whose worker thread ends on an exception, or swallows it, while the node waits for its answer."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START

from tests.runtime.native.graphs.payments import State, StateGraph, line


class Careless:
    def __init__(self, chat, *, swallowed=(), kind=SimpleQueue, futures=False):
        self.chat, self.swallowed, self.futures = chat, swallowed, futures
        self.jobs, self.answers = kind(), kind()
        self.start()

    def start(self):
        threading.Thread(target=self.work, name="careless", daemon=True).start()

    def work(self):
        while True:
            prompt, answer = self.jobs.get()
            with suppress(*self.swallowed):
                answer(self.chat.invoke(prompt).text)

    def ask(self, prompt):
        if self.futures:
            self.jobs.put((prompt, (future := Future()).set_result))
            return future.result()
        self.jobs.put((prompt, self.answers.put))
        return self.answers.get()


def graph_of(worker, way="a node"):
    def talk(state):
        return {"said": [worker.ask(prompt) for prompt in "abcd"]}

    async def talk_async(state):
        return {"said": [await asyncio.to_thread(worker.ask, prompt) for prompt in "abcd"]}

    def in_pool(state):
        with ThreadPoolExecutor(1) as pool:
            return {"said": list(pool.map(worker.ask, "abcd"))}

    @tool
    def speak() -> dict:
        """Speak."""
        return talk({})

    if way == "two nodes":
        both = StateGraph(State).add_node("one", talk).add_node("two", talk)
        return both.add_edge(START, "one").add_edge(START, "two").compile()
    inner = line(("inner", talk))
    nodes = {
        "a node": talk,
        "a coroutine": talk_async,
        "a pool": in_pool,
        "a tool": lambda state: speak.invoke({}),
        "a subgraph": inner,
        "a called subgraph": lambda state: inner.invoke(state),
    }
    return line(("talk", nodes[way]))


def ending():
    return graph_of(Careless(ChatOpenAI(model="gpt-4o-mini", max_tokens=50)), "a pool")


def swallowing():
    return graph_of(Careless(ChatOpenAI(model="gpt-4o-mini", max_tokens=50), swallowed=[Exception]))
