"""The best sandbox that this machine has, for tests whose subject is something else."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from doggedly.base.errors import Broken
from doggedly.base.settings import Settings
from doggedly.sandbox import open_sandbox


@cache
def sandbox_name():
    sandbox = open_sandbox(Settings(sandbox="bubblewrap"))
    try:
        with ThreadPoolExecutor(1) as pool:  # the caller may be in an event loop
            pool.submit(asyncio.run, sandbox.probe()).result()
    except Broken:
        return "none"
    return "bubblewrap"
