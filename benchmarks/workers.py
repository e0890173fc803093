"""Workers under faults, and how they scale: python -m benchmarks.workers [faults|throughput] [--seed N]

It starts its own Postgres, Temporal and `doggedly worker` processes. The model is a scripted server, so
this shows the harness at work and says nothing about any model.
"""

import argparse
import asyncio
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.repeated_calls import CAUSES, EXPECTED, Fault, History
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import ENDED
from doggedly.runtime.storage import ledger
from doggedly.worker.queue import open_queue
from tests.support.postgres import Postgres
from tests.support.servers import ModelServer
from tests.support.temporal import WorkerProcess, temporal_server
from tests.support.workload import Workload

MIX = {"ask": 30, "ask-approved": 20, "refine": 40, "build": 5, "solve": 5}
JOBS = 4
# Under faults, so many runs are under way, and by default any one worker has room for them all.
UNDER_WAY = 12
LATENCY = 2.0
GIVE_UP_SECONDS = 900


class Cluster:
    def __init__(self, folder, stack, jobs):
        self._folder, self._stack, self._jobs = folder, stack, jobs
        self.workers, self.faults, self._started = {}, [], 0

    async def open(self):
        self.postgres = self._stack.enter_context(Postgres(durable=True))
        self._db = self.postgres.new_database()
        self._temporal = self._stack.enter_context(temporal_server())
        self.workload = Workload(self._folder, LATENCY)
        self._server = self._stack.enter_context(ModelServer(self.workload.reply))
        self.queue = await self._stack.enter_async_context(open_queue(self._temporal))
        client = InternalClient(db=self._db, home=self._folder / "submitter")
        self.client = await self._stack.enter_async_context(client)
        return self

    def start_worker(self):
        """Its key tells the model server who is calling."""
        self._started += 1
        name = f"worker-{self._started}"
        worker = WorkerProcess(
            self._temporal, self._db, self._folder / name, f"--jobs={self._jobs}", OPENAI_API_KEY=name
        )
        self.workers[name] = self._stack.enter_context(worker)
        return worker

    async def submit(self, label, kinds):
        ids = [f"{kind}.{label}{number}" for number, kind in enumerate(kinds)]
        for run_id in ids:
            await self.workload.submit(self.client, run_id, self._server.url)
        self.workload.remove_repository()
        return ids

    async def finish(self, ids, at_once):
        """Dispatch them, and approve whatever they ask. Returns the seconds until all had ended."""
        began, unsent, left = time.monotonic(), list(ids), set()
        while (unsent or left) and time.monotonic() - began < GIVE_UP_SECONDS:
            while unsent and len(left) < at_once:
                left.add(unsent[0])
                await self.queue.dispatch(unsent.pop(0))
            await asyncio.sleep(0.5)
            for run in await self.client.runs(limit=len(ids)):
                if run.status in ENDED:
                    left.discard(run.id)
                elif run.status == "waiting" and run.approvals:
                    await self.client.answer(run.id, run.approvals[0].id, approve=True)
                    await self.queue.dispatch(run.id)
        return time.monotonic() - began

    async def harm_workers(self, chance):
        """Paced by progress, so that a slow machine sees as many faults as a fast one.

        One ready worker is always left, since a takeover needs somebody to take over.
        """
        while True:
            await self._after_calls(chance.randint(10, 25))
            await asyncio.sleep(chance.uniform(0, LATENCY))
            frozen = {fault.worker for fault in self.faults if fault.kind == "freeze" and not fault.woke}
            ready = [
                name for name, each in self.workers.items() if name not in frozen and "Ready" in each.log
            ]
            if len(ready) > 1:
                self._harm(chance.choice(ready), chance)

    def _harm(self, name, chance):
        worker, kind = self.workers[name], chance.choice(["kill", "freeze"])
        getattr(worker, kind)()
        fault = Fault(kind, name, time.time(), runs_in_hand(worker.log))
        self.faults.append(fault)

        def wake():
            fault.woke = time.time()
            worker.wake()

        if kind == "kill":
            del self.workers[name]
            self.start_worker()
        else:
            asyncio.get_running_loop().call_later(chance.uniform(15, 35), wake)

    async def _after_calls(self, more):
        wanted = len(self.workload.calls) + more
        while len(self.workload.calls) < wanted:
            await asyncio.sleep(0.1)

    async def restart_postgres(self, after_calls):
        await self._after_calls(after_calls)
        began = time.time()
        await asyncio.to_thread(self.postgres.stop, crash=True)
        await asyncio.sleep(3)
        await asyncio.to_thread(self.postgres.start)
        return began, time.time()


def runs_in_hand(log):
    last = {words[2].rstrip(":"): words[3] for line in log.splitlines() if len(words := line.split()) > 3}
    return {run_id for run_id, said in last.items() if said == "taken"}


def takeovers(faults, starts):
    """From each fault to the next start of each run in hand. None if that run never needed another."""
    return [
        next((at - fault.time for at in starts[run] if at > fault.time), None)
        for fault in faults
        for run in fault.runs
    ]


async def faults(cluster, seed, count):
    chance = random.Random(seed)
    kinds = list(Counter(MIX).elements())
    chance.shuffle(kinds)
    kinds = kinds[:count]
    for worker in [cluster.start_worker() for _ in range(3)]:
        worker.wait_until_ready()
    ids = await cluster.submit("", kinds)
    harming = asyncio.create_task(cluster.harm_workers(chance))
    restarting = asyncio.create_task(cluster.restart_postgres(after_calls=chance.randrange(count, 2 * count)))
    seconds = await cluster.finish(ids, UNDER_WAY)
    harming.cancel()
    down, up = await restarting
    while any(fault.kind == "freeze" and not fault.woke for fault in cluster.faults):
        await asyncio.sleep(1)
    await asyncio.sleep(5)  # for those that woke last to do their worst
    harm = Counter(fault.kind for fault in cluster.faults)
    arrived = sum(down <= call.end <= up for call in cluster.workload.calls)
    print(f"{len(ids)} runs in {seconds:.0f} s: {dict(Counter(kinds))}")
    print(f"{harm['kill']} kills, {harm['freeze']} freezes")
    print(f"Postgres crashed and was away for {up - down:.1f} s; {arrived} replies arrived meanwhile")
    return await judge(cluster, ids, (down, up))


async def judge(cluster, ids, outage):
    runs = [await cluster.client.get(run_id) for run_id in ids]
    changes = {
        run_id: [
            (e.time, e.data["status"]) async for e in cluster.client.events(run_id) if e.kind == "status"
        ]
        for run_id in ids
    }
    lost = [run for run in runs if not cluster.workload.is_right(run)]
    twice = sum(sum(status in ENDED for _, status in each) > 1 for each in changes.values())
    calls = cluster.workload.calls
    unstored = await cluster.client.backend.database.read(
        lambda sql: {run_id: len(ledger.pending(sql, run_id)) for run_id in ids}
    )
    starts = {run_id: [at for at, status in each if status == "running"] for run_id, each in changes.items()}
    again = History(faults=cluster.faults, outage=outage, starts=starts, unstored=unstored).repeats(calls)
    measured = takeovers(cluster.faults, starts)
    waits = [wait for wait in measured if wait is not None]
    for run in lost:
        print(f"  {run.id}: {run.status}, {run.usage.calls} calls. {run.reason}")
    print(f"lost or wrong: {len(lost)}; finished twice: {twice}")
    print(f"requests: {len(calls)}; in the ledger: {sum(run.usage.calls for run in runs)}")
    for cause in CAUSES:
        print(f"repeated, {cause}: {again[cause]}")
    times = f"; median {statistics.median(waits):.1f} s, longest {max(waits):.1f} s" if waits else ""
    print(f"takeovers: {len(waits)}{times}")
    print(f"in hand at a fault, but never started again: {len(measured) - len(waits)}")
    return not (lost or twice or again.keys() - EXPECTED) and max(waits, default=0) <= 30


async def throughput(cluster, count=36):
    rates = {}
    for workers in (1, 3):
        for worker in [cluster.start_worker() for _ in range(workers - len(cluster.workers))]:
            worker.wait_until_ready()
        # A worker's first run imports the model client.
        await cluster.finish(await cluster.submit(f"warm{workers}-", ["refine"] * JOBS * workers), count)
        ids = await cluster.submit(f"timed{workers}-", ["refine"] * count)
        seconds = await cluster.finish(ids, count)
        right = sum([cluster.workload.is_right(await cluster.client.get(run_id)) for run_id in ids])
        rates[workers] = right / seconds
        print(f"{workers} x {JOBS} jobs: {right} of {count} runs in {seconds:.1f} s")
    print(f"3 workers give {rates[3] / rates[1]:.2f} times the throughput of 1")
    return rates[3] / rates[1] >= 2.4


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["faults", "throughput"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=UNDER_WAY, help="for each worker, under faults")
    parser.add_argument("--runs", type=int, default=100, choices=range(20, 101), metavar="20..100")
    options = parser.parse_args()
    parts = {"faults": lambda cluster: faults(cluster, options.seed, options.runs), "throughput": throughput}
    met = []
    for part in [options.part] if options.part else parts:
        async with AsyncExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            cluster = Cluster(folder, stack, options.jobs if part == "faults" else JOBS)
            met.append(await parts[part](await cluster.open()))
    print(f"load average: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
