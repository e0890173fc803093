"""The `notify` setting: telling a command or a URL that a run needs a person or has ended."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import suppress

from doggedly.core.run import Run
from doggedly.core.text import digest, one_line
from doggedly.storage import approvals, events, runs
from doggedly.storage.backend import Database, Sql
from doggedly.storage.runs import StoredRun

_SECONDS = 20


class _Undelivered(Exception):
    """The message never holds the URL or the command, which may hold a secret."""


async def announce(database: Database, stored: StoredRun) -> None:
    """Once for each piece of news, whichever process sees it. A failure is logged and stops nothing."""
    run_id, target = stored.run.id, stored.settings.get("notify")
    if not target or not (run := await database.write(lambda sql: _claim(sql, run_id))):
        return
    send = _post if target.startswith(("http://", "https://")) else _pipe
    try:
        async with asyncio.timeout(_SECONDS):
            await send(target, run)
    except (_Undelivered, OSError) as error:
        cause = f"it took over {_SECONDS} seconds" if isinstance(error, TimeoutError) else str(error)
        await database.write(lambda sql: _note_failure(sql, run_id, cause))


def _claim(sql: Sql, run_id: str) -> Run | None:
    """The run, if it has news. Fewer open questions than last time are no news."""
    stored = runs.lock(sql, run_id)
    run = stored.run
    if run.status in ("queued", "running"):
        return None
    news = digest(
        [stored.turn, run.status, approvals.last_asked(sql, run_id) if run.approvals else run.reason]
    )
    return run if runs.mark_announced(sql, run_id, news) else None


def _note_failure(sql: Sql, run_id: str, cause: str) -> None:
    runs.lock(sql, run_id)
    runs.mark_announced(sql, run_id, "")
    message = f"The notification was not delivered: {cause}. `doggedly resume {run_id}` sends it again."
    events.add(sql, run_id, "notice", message)


async def _post(url: str, run: Run) -> None:
    import httpx

    try:
        async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(retries=2), timeout=None) as client:
            response = await client.post(
                os.path.expandvars(url),
                content=json.dumps(run.to_json()),
                headers={"Content-Type": "application/json"},
            )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise _Undelivered(f"its URL could not be reached ({type(error).__name__})") from None
    if not response.is_success:
        raise _Undelivered(f"its URL answered {response.status_code}")


async def _pipe(command: str, run: Run) -> None:
    """The run goes in on standard input, so that no ticket's text can become part of a command."""
    process = await asyncio.create_subprocess_shell(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        _, said = await process.communicate(json.dumps(run.to_json()).encode() + b"\n")
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        last_words = one_line(said[-300:].decode(errors="replace"), 300)
        raise _Undelivered(f"its command exited with {process.returncode} ({last_words or 'no message'})")
