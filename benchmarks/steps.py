"""What a step of ours costs beside a bare LangGraph step, on SQLite and on Postgres.

python -m benchmarks.steps [--steps 200] [--repeats 5] [--no-postgres]
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
import uuid
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

import doggedly

ALLOWED = 2
CHARS = 2000
_WARM_UP = 10


class State(TypedDict, total=False):
    done: int
    text: str


class Loop:
    """One node that repeats, and reads the clocks itself, so that no start-up is counted."""

    def __init__(self, steps, emit=False):
        self._steps, self._emit, self._clocks = steps + _WARM_UP + 1, emit, []

    def graph(self):
        async def step(state, runtime):
            self._clocks.append((time.perf_counter(), time.process_time()))
            if self._emit:
                await runtime.context.emit("step", "One more.")
            return {"done": state["done"] + 1, "text": os.urandom(CHARS // 2).hex()}

        async def onward(state):
            return "step" if state["done"] < self._steps else END

        return StateGraph(State).add_node(step).add_edge(START, "step").add_conditional_edges("step", onward)

    def milliseconds(self):
        """Of wall time and of this process's CPU, for one step."""
        assert len(self._clocks) == self._steps
        first, *_, last = timed = self._clocks[_WARM_UP:]
        return [1000 * (end - start) / (len(timed) - 1) for start, end in zip(first, last, strict=True)]


@asynccontextmanager
async def stock_saver(home, url):
    if url:
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        opening = AsyncPostgresSaver.from_conn_string(url)
    else:
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        opening = AsyncSqliteSaver.from_conn_string(str(home / "bare.db"))
    async with opening as saver:
        await saver.setup()
        if not url:
            await saver.conn.execute("PRAGMA synchronous=NORMAL")  # as ours; its default is slower
        yield saver


async def unsaved(steps, home, url):
    loop = Loop(steps)
    await loop.graph().compile().ainvoke({"done": 0}, {"recursion_limit": 2 * steps + 100})
    return loop.milliseconds()


async def bare(steps, home, url):
    loop = Loop(steps)
    config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 2 * steps + 100}
    async with stock_saver(home, url) as saver:
        await loop.graph().compile(checkpointer=saver).ainvoke({"done": 0}, config, durability="sync")
    return loop.milliseconds()


async def ours(steps, home, url, emit=False):
    loop = Loop(steps, emit)
    agents = [doggedly.Agent(name="loop", build=loop.graph)]
    # The model is never called. Naming one keeps the client from looking for one.
    async with doggedly.Client(
        agents=agents, home=home, db=url, model=doggedly.testing.ScriptedModel([])
    ) as client:
        run = await client.work((await client.submit("loop", {"done": 0})).id)
    assert run.status == "succeeded", run.reason
    return loop.milliseconds()


CASES = {
    "LangGraph, no saver": unsaved,
    "LangGraph": bare,
    "doggedly": ours,
    "doggedly, logging an event": partial(ours, emit=True),
}


def compare(title, new_url, options):
    """The cases take turns. Returns our ratio of wall time."""
    samples = {name: [] for name in CASES}
    for _ in range(options.repeats):
        for name, case in CASES.items():
            with tempfile.TemporaryDirectory() as home:
                samples[name].append(asyncio.run(case(options.steps, Path(home), new_url())))
    found = {name: [median(clock) for clock in zip(*own, strict=True)] for name, own in samples.items()}
    print(f"\n{title + ', ms a step':<30}{'wall':>7}{'ratio':>7}{'CPU':>7}{'ratio':>7}")
    for name, own in found.items():
        cells = (f"{ms:7.2f}{ms / base:7.2f}" for ms, base in zip(own, found["LangGraph"], strict=True))
        print(f"{name:<30}{''.join(cells)}")
    wall, cpu = (ms - base for ms, base in zip(found["doggedly"], found["LangGraph, no saver"], strict=True))
    print(f"{'A checkpoint of ours':<30}{wall:7.2f}{cpu:14.2f}", flush=True)
    return found["doggedly"][0] / found["LangGraph"][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-postgres", action="store_true")
    options = parser.parse_args()
    if min(options.steps, options.repeats) < 1:
        parser.error("--steps and --repeats are at least 1.")
    ratios = [compare("SQLite", lambda: "", options)]
    if not options.no_postgres:
        from tests.support.postgres import Postgres

        with Postgres(durable=True) as server:
            ratios.append(compare("Postgres", server.new_database, options))
    verdict = "met" if max(ratios) <= ALLOWED else "MISSED"
    print(f"\nAt most {ALLOWED} times: {verdict}. Load average: {os.getloadavg()[0]:.1f}.")
    sys.exit(max(ratios) > ALLOWED)


if __name__ == "__main__":
    main()
