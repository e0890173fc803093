"""Finding the processes that a test started, by a word in their command lines."""

import asyncio
import subprocess


def running(word):
    table = subprocess.run(["ps", "-A", "-ww", "-o", "args="], capture_output=True, check=True).stdout
    return [line for line in table.decode(errors="replace").splitlines() if word in line]


async def eventually(condition):
    for _ in range(600):
        if condition():
            return
        await asyncio.sleep(0.1)
    raise AssertionError("It never happened.")
