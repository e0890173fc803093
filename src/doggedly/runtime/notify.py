"""The `notify` setting: telling a command or a URL that a run needs a person or has ended."""

import asyncio
import os
import signal
import subprocess
from contextlib import suppress
from functools import partial

from doggedly.base.errors import RunBusy
from doggedly.base.text import one_line
from doggedly.runtime.storage import events, notifications, runs
from doggedly.runtime.storage.backend import Backend, Database
from doggedly.runtime.storage.notifications import Notification

_SECONDS = 20


class _Undelivered(Exception):
    """A notification failed. The message leaves out the URL or the command, which may hold a secret."""


async def deliver(backend: Backend, run_id: str, target: str | None = None) -> None:
    """Send a run's pending notifications, oldest first, to `target` or else to its `notify` setting.

    A failure is logged and stops nothing but the later notifications. If another process is sending already,
    it sends these too.
    """
    oldest = partial(notifications.oldest, run_id=run_id)
    with suppress(RunBusy):
        # Asked again without the lease, because somebody may have just been turned away with new ones.
        while await backend.database.read(oldest):
            async with backend.lease(f"{run_id}+notify") as lease:  # no run's id has a plus sign
                while notification := await lease.database.read(oldest):
                    if not await _send(lease.database, run_id, notification, target):
                        return


async def _send(database: Database, run_id: str, notification: Notification, target: str | None) -> bool:
    target = target or (await database.read(lambda sql: runs.get(sql, run_id))).settings.get("notify")
    if not target:
        return False
    send = _post if target.startswith(("http://", "https://")) else _pipe
    try:
        async with asyncio.timeout(_SECONDS):
            await send(target, notification)
    except (_Undelivered, OSError) as error:
        cause = f"it took over {_SECONDS} seconds" if isinstance(error, TimeoutError) else str(error)
        message = f"The notification was not delivered: {cause}. `doggedly resume {run_id}` sends it again."
        await database.write(lambda sql: events.add(sql, run_id, "notice", message, key=notification.id))
        return False
    await database.write(lambda sql: notifications.remove(sql, notification))
    return True


async def _post(url: str, notification: Notification) -> None:
    import httpx

    try:
        async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(retries=2), timeout=None) as client:
            response = await client.post(
                os.path.expandvars(url),
                content=notification.body,
                headers={"Content-Type": "application/json"},
            )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _Undelivered(f"its URL could not be reached ({type(error).__name__})") from None
    if not response.is_success:
        raise _Undelivered(f"its URL answered {response.status_code}")


async def _pipe(command: str, notification: Notification) -> None:
    """Run the command with the JSON on standard input, so that no ticket's text can become part of it."""
    process = await asyncio.create_subprocess_shell(
        command,
        cwd=notification.folder if os.path.isdir(notification.folder) else None,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        _, said = await process.communicate(notification.body.encode() + b"\n")
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        last_words = one_line(said[-300:].decode(errors="replace"), 300)
        raise _Undelivered(f"its command exited with {process.returncode} ({last_words or 'no message'})")
