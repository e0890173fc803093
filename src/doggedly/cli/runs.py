"""`doggedly runs`. Scripts poll it, so it loads nothing that starts or drives a run."""

import asyncio
from collections.abc import Iterator
from typing import get_args

import click

from doggedly.base.text import one_line
from doggedly.cli.options import Options, data_options
from doggedly.cli.output import clock, say, say_json, table, tell
from doggedly.runtime.client.reader import Reader
from doggedly.runtime.run import Run, Status

_DAY = "%Y-%m-%d %H:%M"


@click.command()
@click.option("--status", type=click.Choice(get_args(Status)))
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=50, show_default=True)
@click.option("--needs-person", is_flag=True, help="Open questions and handed-over tickets, by priority.")
@data_options
def runs(status: Status | None, limit: int, needs_person: bool, options: Options) -> None:
    """List runs, newest first."""

    async def newest() -> list[Run]:
        async with Reader(db=options.db) as reader:
            return await reader.runs(status=status, limit=limit + 1, needs_person=needs_person)

    found = asyncio.run(newest())
    found, more = found[:limit], found[limit:]
    if options.as_json:
        say_json([run.to_json() for run in found])
    elif needs_person and found:
        say(
            table(
                [("ID", "PRIORITY", "SINCE", "NEEDS", "WHY"), *(row for run in found for row in _needs(run))]
            )
        )
    elif needs_person:
        tell("Nothing needs a person.")
    elif found:
        say(table([("ID", "AGENT", "STATUS", "STARTED", "CALLS", "INPUT"), *map(_row, found)]))
    else:
        tell(f"No run is {status}." if status else "No runs yet. Try `doggedly demo`.")
    if more and needs_person:
        tell("More need a person. Raise --limit to see them.")


def _needs(run: Run) -> Iterator[tuple[str, ...]]:
    for each in run.handed_over:
        name = f"{run.id} --row {each.row}" if each.row else run.id
        yield name, each.priority, clock(each.since, _DAY), "staff", one_line(each.reason, 90)
    asked = [("approval", approval.question) for approval in run.approvals]
    if not asked and run.status in ("waiting", "interrupted"):
        asked = [("resume", run.reason or "")]
    for need, why in asked:
        yield run.id, "normal", clock(run.created, _DAY), need, one_line(why, 90)


def _row(run: Run) -> tuple[str, ...]:
    subject = next((value for value in run.input.values() if isinstance(value, str)), "")
    started = clock(run.created, _DAY)
    return run.id, run.agent, run.status, started, str(run.usage.calls), one_line(subject, 50)
