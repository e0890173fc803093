import asyncio
import sys

import pytest

from doggedly.base.errors import RunBusy
from tests.support.processes import eventually

HOLDER = """
import asyncio, pathlib, sys
from doggedly.runtime.storage import open_backend

async def main():
    backend = await open_backend(pathlib.Path(sys.argv[1]), sys.argv[2])
    async with backend.lease("a"):
        print("held", flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.mark.slow
async def test_a_run_has_one_driver(backend, connect):
    other = await connect()
    async with backend.lease("a"):
        assert await other.driven(["a", "b"]) == {"a"}
        for rival in (backend, other):
            with pytest.raises(RunBusy):
                async with rival.lease("a"):
                    pass
        async with other.lease("b"):
            assert await backend.driven(["a", "b"]) == {"a", "b"}
    assert await other.driven(["a", "b"]) == set()


@pytest.mark.slow_cases
async def test_of_several_that_ask_together_one_gets_it(connect):
    outcomes = []

    async def contend():
        try:
            async with (await connect()).lease("a"):
                outcomes.append("held")
                await eventually(lambda: len(outcomes) == 4)
        except RunBusy:
            outcomes.append("busy")

    await asyncio.gather(*(contend() for _ in range(4)))
    assert sorted(outcomes) == ["busy", "busy", "busy", "held"]


@pytest.mark.slow
async def test_a_lease_ends_with_its_process(backend, home, url):
    holder = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLDER, home, url or "", stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await holder.stdout.readline() == b"held\n"
        assert await backend.driven(["a"]) == {"a"}
    finally:
        holder.kill()
        await holder.wait()
    async with backend.lease("a"):
        assert await backend.driven(["a"]) == {"a"}
