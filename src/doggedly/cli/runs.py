"""`doggedly runs`. Scripts poll it, so it loads nothing that starts or drives a run."""

import asyncio
from typing import get_args

import click

from doggedly.cli.options import Options, data_options
from doggedly.cli.output import clock, say, say_json, table, tell
from doggedly.client.reader import Reader
from doggedly.core.run import Run, Status
from doggedly.core.text import one_line


@click.command()
@click.option("--status", type=click.Choice(get_args(Status)))
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=50, show_default=True)
@data_options
def runs(status: Status | None, limit: int, options: Options) -> None:
    """List runs, newest first."""

    async def newest() -> list[Run]:
        async with Reader(db=options.db) as reader:
            return await reader.runs(status=status, limit=limit)

    found = asyncio.run(newest())
    if options.as_json:
        say_json([run.to_json() for run in found])
    elif found:
        say(table([("ID", "AGENT", "STATUS", "STARTED", "CALLS", "INPUT"), *map(_row, found)]))
    else:
        tell(f"No run is {status}." if status else "No runs yet. Try `doggedly demo`.")


def _row(run: Run) -> tuple[str, ...]:
    subject = next((value for value in run.input.values() if isinstance(value, str)), "")
    started = clock(run.created, "%Y-%m-%d %H:%M")
    return run.id, run.agent, run.status, started, str(run.usage.calls), one_line(subject, 50)
