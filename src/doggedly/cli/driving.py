"""Driving a run from the command line: progress, questions, signals and the exit code."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NoReturn, TypeVar

from doggedly.cli import questions
from doggedly.cli.options import Options
from doggedly.cli.output import say, say_json, tell
from doggedly.cli.progress import Progress
from doggedly.client import receipt
from doggedly.client.internal import InternalClient
from doggedly.core.agent import Agent
from doggedly.core.errors import DoggedlyError
from doggedly.core.host import OWNS_PROCESS
from doggedly.core.run import ENDED, Json, Run

T = TypeVar("T")
Begin = Callable[[InternalClient], Awaitable[Run]]

EXIT_CODES = {
    "succeeded": 0,
    "failed": 1,
    "cancelled": 1,
    "waiting": 3,
    "interrupted": 4,
    "queued": 4,
    "running": 4,
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def with_client(options: Options, work: Callable[[InternalClient], Awaitable[T]]) -> T:
    async def opened() -> T:
        async with InternalClient(db=options.db, **options.settings) as client:
            return await work(client)

    return asyncio.run(opened())


def start(agent: str, agent_input: Json, options: Options) -> NoReturn:
    """Start a run, drive it, print its result and exit."""
    drive(options, lambda client: client.submit(agent, agent_input, id=options.id))


def drive(options: Options, begin: Begin) -> NoReturn:
    """`begin` makes or changes a run; this carries it as far as it goes."""
    sys.exit(with_client(options, lambda client: carry(client, options, begin))[1])


async def carry(client: InternalClient, options: Options, begin: Begin) -> tuple[Run, int]:
    """The run as it was reported, and the exit code."""
    OWNS_PROCESS.set(True)
    # A user's tool or graph may print, and standard output is for the result alone.
    with redirect_stdout(sys.stderr):
        run, stopped_by = await _as_far_as_it_goes(client, await begin(client))
    await report(client, run, options)
    return run, 130 if stopped_by == signal.SIGINT and run.status not in ENDED else EXIT_CODES[run.status]


async def _as_far_as_it_goes(client: InternalClient, run: Run) -> tuple[Run, signal.Signals | None]:
    progress = await Progress.of(client, run)
    stopped_by = None
    if run.status in ENDED:
        await client.work(run.id)  # only sends what is still owed, and tidies up
    while run.status not in ENDED:
        async with progress.showing():
            run, stopped_by = await _work(client, run)
        if stopped_by or not (run.status == "waiting" and run.approvals and questions.can_ask()):
            break
        try:
            await questions.ask(client, run)
        except (KeyboardInterrupt, EOFError):
            tell("")
            break
        run = await client.get(run.id)
    return run, stopped_by


async def _work(client: InternalClient, run: Run) -> tuple[Run, signal.Signals | None]:
    loop = asyncio.get_running_loop()
    working = asyncio.create_task(client.work(run.id))
    received: list[signal.Signals] = []

    def stop(number: signal.Signals) -> None:
        if received:
            # Asked twice: die now. A run survives that too.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        received.append(number)
        working.cancel()

    handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    for number in handled:
        loop.add_signal_handler(number, stop, number)
    try:
        return await working, None
    except asyncio.CancelledError:
        if not received:
            raise
        return await client.settle(run.id), received[0]
    finally:
        for number in handled:
            loop.remove_signal_handler(number)


async def report(client: InternalClient, run: Run, options: Options) -> None:
    if options.as_json:
        say_json(run.to_json())
    elif text := receipt.latest_result(client, run):
        say(text)
    if agent := client.registry.installed(run.agent):
        write_out(agent, run)
    stands = f"The earlier result stands: doggedly show {run.id}" if run.accepted is not None else ""
    spent = ""
    with suppress(DoggedlyError):  # the database may be the very thing that broke
        spent = receipt.spend(run, await client.spend(run.id))
    tell("\n".join(filter(None, ["\n" + spent, receipt.headline(run), stands, questions.next_steps(run)])))


def write_out(agent: Agent, run: Run) -> None:
    """Writes the result where the run was asked to, whichever command finished it."""
    if not agent.render or not run.input.get("out") or run.as_accepted().status != "succeeded":
        return
    from doggedly.workspace import handover

    path = Path(run.input["out"])
    if run.accepted is not None and path.exists():
        return  # it was written before the follow-up, and may have been edited since
    text = agent.render(run.as_accepted().output, path.suffix.lower())
    kept = handover.write_file(path, text.encode(), then=f"run: doggedly resume {run.id}")
    tell(f"Wrote {path}" + (f". The file that was there is kept as {kept}." if kept else ""))
