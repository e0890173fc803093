"""`doggedly serve` and `doggedly worker`."""

from __future__ import annotations

import asyncio
import logging
import signal
import socket
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from doggedly.base import home
from doggedly.base.errors import DoggedlyError, missing_extra
from doggedly.base.host import OWNS_PROCESS
from doggedly.base.text import one_line
from doggedly.cli.options import Options, drive_options, given
from doggedly.cli.output import say, say_json, tell
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.registry import Registry

if TYPE_CHECKING:
    from doggedly.server.dispatch import Dispatcher
    from doggedly.server.policy import Policy

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, metavar="N", help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Default: loopback.")
@click.option("--host-name", "host_names", multiple=True, metavar="NAME", help="A name that callers use.")
@click.option("--concurrency", type=click.IntRange(1), default=16, metavar="N", help="Runs at once: 16.")
@click.option("--allow-repo", "repositories", type=_FOLDER, multiple=True, help="For `build`. Repeatable.")
@click.option("--allow-folder", "folders", type=_FOLDER, multiple=True, help="For `research`. Repeatable.")
@click.option("--allow-model", "models", multiple=True, metavar="PROVIDER:NAME", help="Besides --model.")
@click.option("--agent", "agents", multiple=True, metavar="MODULE:ATTRIBUTE", help="Offer your own agent.")
@click.option("--desk", type=_FILE, help="The desk file of `triage`.")
@click.option("--tool", "tools", multiple=True, metavar="MODULE:FUNCTION", help="A tool for `ask`.")
@click.option("--approve", multiple=True, metavar="TOOL", help="A person sees this tool's calls first.")
@click.option("--search", metavar="NAME", help="The search service that `research` may use.")
@click.option("--temporal", metavar="HOST:PORT", help="Leave the runs to workers. Needs --db.")
@click.option("--remote", metavar="URL", help="The git remote through which code reaches workers.")
@drive_options
def serve(
    port: int,
    host: str,
    host_names: tuple[str, ...],
    concurrency: int,
    agents: tuple[str, ...],
    temporal: str | None,
    remote: str | None,
    options: Options,
    **allowed: Any,
) -> None:
    """Serve the HTTP API and the web page.

    The bearer token is DOGGEDLY_TOKEN, or one that is made and printed. Every new run gets the settings
    given here, and their budget is the most that a caller can ask for.
    """
    try:
        from doggedly.server import app, gate, listening, service
        from doggedly.server.policy import Policy, checked_policy, offered_agents
    except ImportError:
        raise missing_extra("server", "`serve`") from None
    if temporal and not (options.db or home.database_url()):
        raise DoggedlyError("Workers share their runs through Postgres. Give --db URL with --temporal.")
    token, made = listening.choose_token(host)
    names = {gate.host_of(name if "//" in name else f"//{name}") for name in (*host_names, host)} - {""}
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")

    async def until_stopped(listener: socket.socket) -> None:
        OWNS_PROCESS.set(True)
        async with InternalClient(db=options.db) as client, AsyncExitStack() as stack:
            settings = options.settings | given(remote=remote)
            offers = offered_agents(client.registry, agents)
            policy = await checked_policy(Policy(offers=offers, settings=settings, **allowed))
            served = service.Service(client, policy, await _dispatcher(client, concurrency, temporal, stack))
            server = listening.web_server(app.make_app(served, token=token, host_names=names))
            # uvicorn passes a signal on once it has stopped. By then we are leaving anyway.
            for number in _STOP_SIGNALS:
                signal.signal(number, server.handle_exit)
            async with served.running():
                _announce(listening.address(listener), token if made else None, policy, options)
                if not gate.is_loopback(host):
                    tell("This is plain HTTP beyond loopback. Put a proxy with TLS in front of it.")
                await server.serve([listener])

    with listening.listen(host, port) as listener:
        asyncio.run(until_stopped(listener))


async def _dispatcher(
    client: InternalClient, concurrency: int, temporal: str | None, stack: AsyncExitStack
) -> Dispatcher:
    from doggedly.server.dispatch import LocalDispatcher

    if not temporal:
        return LocalDispatcher(client, concurrency)
    try:
        from doggedly.worker.queue import open_queue
    except ImportError:
        raise missing_extra("workers", "--temporal") from None
    return await stack.enter_async_context(open_queue(temporal))


def _announce(url: str, token: str | None, policy: Policy, options: Options) -> None:
    """Print the server's address. The token goes in the link's fragment, which browsers do not send."""
    if options.as_json:
        say_json({"url": url, "port": int(url.rpartition(":")[2]), "token": token})
    else:
        say(f"Serving on {url}")
        say(f"Token: {token}\nOpen {url}/#token={token}" if token else "The token is DOGGEDLY_TOKEN.")
    choices = ", ".join(policy.model_choices)
    tell(f"Models: {choices}" if choices else "No model was found. To start runs here, give --model.")


@click.command()
@click.option("--temporal", "address", required=True, metavar="HOST:PORT", help="The Temporal server.")
@click.option("--db", metavar="URL", help="The Postgres database that `serve` uses. Default: DOGGEDLY_DB.")
@click.option("--jobs", type=click.IntRange(1, 1000), default=4, show_default=True, help="Runs at once.")
@click.option("--agent", "agents", multiple=True, metavar="MODULE:ATTR", help="Your own agent. Repeatable.")
@click.option(
    "--grace",
    type=click.IntRange(0, 86_400),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="After SIGTERM, how long a run may take to finish its step.",
)
def worker(address: str, db: str | None, jobs: int, agents: tuple[str, ...], grace: int) -> None:
    """Drive the runs that `doggedly serve --temporal` queues.

    On SIGTERM or Ctrl-C each run finishes its step and goes to another worker.
    """
    if not (db or home.database_url()):
        raise DoggedlyError(
            "Workers share a Postgres database. Give --db postgresql://…, or set DOGGEDLY_DB. "
            "On one machine, `doggedly serve` needs no workers."
        )
    client = InternalClient(db=db, agents=[Registry().get(reference) for reference in agents])
    log = logging.getLogger("doggedly.worker")
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
    asyncio.run(_run_worker(client, address, jobs, grace))


async def _run_worker(client: InternalClient, address: str, jobs: int, grace: int) -> None:
    from doggedly.worker.serving import serve

    OWNS_PROCESS.set(True)
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()

    def drain() -> None:
        tell("Handing the runs back. Ask again to stop at once: they survive that too.")
        stop.set()
        for number in _STOP_SIGNALS:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    async with client:
        for number in _STOP_SIGNALS:
            loop.add_signal_handler(number, drain)
        await serve(client, address, jobs=jobs, grace=grace, stop=stop)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"{time.strftime('%F %T')} {one_line(record.getMessage(), 500)}")
