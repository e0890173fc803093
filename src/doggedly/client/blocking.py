"""One run from start to finish, for scripts and notebooks."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from doggedly.client.client import Client
from doggedly.core.agent import Agent
from doggedly.core.run import Budget, Json, Run


def run(
    agent: str | Agent,
    input: Json,
    *,
    id: str | None = None,
    budget: Budget | None = None,
    context: Json | None = None,
    agents: Iterable[Agent] = (),
    **options: Any,
) -> Run:
    """Submit a run and drive it until it ends or waits. `options` are those of Client."""

    async def drive() -> Run:
        known = [*agents, agent] if isinstance(agent, Agent) else agents
        async with Client(agents=dict.fromkeys(known), **options) as client:
            name = agent.name if isinstance(agent, Agent) else agent
            submitted = await client.submit(name, input, id=id, budget=budget, context=context)
            return await client.work(submitted.id, budget=budget)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_the_running_loop(drive())
    return asyncio.run(drive())


def _beside_the_running_loop(work: Any) -> Run:
    """A notebook's thread already has a loop. Interrupting the cell must still stop the run."""
    loop = asyncio.new_event_loop()
    task: asyncio.Task[Run] = loop.create_task(work)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    finally:
        loop.close()
