"""The `worker` command."""

import asyncio
import logging
import signal
import time

import click

from doggedly.cli.output import tell
from doggedly.client.internal import InternalClient
from doggedly.core.errors import DoggedlyError
from doggedly.core.host import OWNS_PROCESS
from doggedly.core.text import one_line
from doggedly.engine import paths
from doggedly.engine.registry import Registry

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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
    if not (db or paths.database_url()):
        raise DoggedlyError(
            "Workers share a Postgres database. Give --db postgresql://…, or set DOGGEDLY_DB. "
            "On one machine, `doggedly serve` needs no workers."
        )
    client = InternalClient(db=db, agents=[Registry().get(reference) for reference in agents])
    log = logging.getLogger("doggedly.worker")
    log.addHandler(_Lines())
    log.setLevel(logging.INFO)
    asyncio.run(_work(client, address, jobs, grace))


async def _work(client: InternalClient, address: str, jobs: int, grace: int) -> None:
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


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"{time.strftime('%F %T')} {one_line(record.getMessage(), 500)}")
