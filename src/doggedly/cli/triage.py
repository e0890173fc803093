"""`doggedly triage`, and the commands for the staff of a desk."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from doggedly.base import config
from doggedly.base.errors import Conflict, UnknownRun
from doggedly.base.text import Json, digest
from doggedly.cli.driving import drive, start, with_client
from doggedly.cli.options import TEXT, Options, data_options, given, row_option, run_argument, run_options
from doggedly.cli.output import say, say_json, tell
from doggedly.desk.desk import file_of
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import ENDED, Budget, Run
from doggedly.runtime.storage import effects

_CALLS_A_LINE = 10
_BYTES_A_LINE = 100


def _fields(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> Json | None:
    pairs = [value.partition("=") for value in values]
    if not all(equals for _, equals, _ in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise click.BadParameter("write each once, as NAME=VALUE.")
    return {name: value for name, _, value in pairs} or None


@click.command()
@click.argument("ticket", type=TEXT, required=False)
@click.option("--subject", metavar="TEXT", help="The ticket's subject.")
@click.option(
    "--field",
    "fields",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_fields,
    help="A fact about the ticket, such as sender=ana@example.com. Repeatable.",
)
@click.option("--desk", metavar="FILE", default="desk.toml", show_default=True, help="The routes.")
@click.option("--batch", metavar="FILE", help="Tickets in CSV, JSON or a workbook, in place of TICKET.")
@click.option("--column", metavar="NAME", help="The batch's column with the text, if it has no usual name.")
@click.option("--sheet", metavar="NAME", help="The workbook's sheet. Default: the first with tickets.")
@click.option("--score", metavar="COLUMN", help="Measure the routing against this column of known routes.")
@click.option("--learn", is_flag=True, help="With --score, make the misrouted rows examples.")
@click.option("--draft", is_flag=True, help="Rehearse: run no tool that has an effect.")
@click.option(
    "--out", metavar="FILE", help="For the reply, or the batch's results. Default: NAME-triaged.csv."
)
@click.option("--route-only", is_flag=True, help="Choose the route, and do not answer.")
@click.option("--jobs", type=int, metavar="N", help="Rows at a time. Default: 4.")
@run_options
def triage(options: Options, **values: Any) -> None:
    """Route TICKET, and answer it with that route's instructions and tools.

    TICKET may be @FILE, or - for standard input. The same --batch command carries on where it stopped.
    """
    request = given(**values)
    if "batch" in request:
        drive(options, lambda client: _batch(client, request, options))
    start("triage", request, options)


async def _batch(client: InternalClient, request: Json, options: Options) -> Run:
    content, lines = _hash_and_lines(request["batch"])
    run_id, run = options.id or _batch_id(request, content, options), None
    if not options.id:
        with suppress(UnknownRun):
            run = await client.get(run_id)
        if not run and not any(request.get(key) for key in ("draft", "route_only", "score")):
            await _require_untouched(client, os.path.abspath(os.path.expanduser(request["batch"])))
    run = run or await client.submit("triage", request, id=run_id, budget=_budget(lines, options))
    if run.status in ENDED:
        tell(f"This batch has already ended, as {run.id}. To do it all again, give a new --id.")
    if run.status == "succeeded" and not os.path.exists(run.output["out"]):
        return await client.reply(run.id, "Write the results again.")
    return run


async def _require_untouched(client: InternalClient, path: str) -> None:
    """Refuse a new batch, as another model, desk or --out makes, that would give the same refunds again."""
    acted = await client.backend.database.read(lambda sql: effects.runs_with_any(sql, "triage"))
    for run_id in (run_id for run_id, request in acted.items() if request.get("batch") == path):
        run = await client.get(run_id)
        is_same_file = os.path.isfile(path) and os.path.getmtime(path) < run.created
        if is_same_file or run.status not in ENDED:
            carry_on = (
                ""
                if run.status in ENDED
                else f" Carry on with `doggedly resume {run_id}`, which takes --model."
            )
            raise Conflict(
                f"The batch {run_id} has already run tools for the tickets in {path}, and a new batch "
                f"would run them again.{carry_on} To start again regardless, give a new --id."
            )


def _batch_id(request: Json, content: str, options: Options) -> str:
    """Make a run id that the same command gives again, so that no ticket is answered twice."""
    paths = [request.get(key) and os.path.abspath(request[key]) for key in ("batch", "out")]
    choices = [request.get(key) for key in ("ticket", "column", "route_only")]
    choices += [[key, request[key]] for key in ("sheet", "score", "learn", "draft") if request.get(key)]
    if request["draft"] or request.get("score"):
        # Only a rehearsal starts again for a new example: a real batch would answer its tickets twice.
        choices.append(_hash_and_lines(str(file_of(Path(request["desk"]).absolute())))[0])
    desk = _hash_and_lines(request["desk"])[0]
    return "triage-" + digest([content, desk, paths, choices, options.settings.get("model")])[:8]


def _budget(lines: int, options: Options) -> Budget | None:
    """Raise the default for calls, which suits one job, with the file's size. The other limits stay."""
    settings = config.settings(options.settings)
    if "max_calls" in settings.model_fields_set:
        return None
    return Budget(calls=max(settings.max_calls, lines * _CALLS_A_LINE))


def _hash_and_lines(path: str) -> tuple[str, int]:
    """Return a file's hash and its lines, which for a workbook or a JSON list are guessed from its size.

    The agent explains what is wrong with a file that cannot be read.
    """
    content, lines = hashlib.sha256(), 1
    if os.path.isfile(path := os.path.expanduser(path)):
        with suppress(OSError), open(path, "rb") as file:
            while block := file.read(2**20):
                content.update(block)
                lines += max(block.count(b"\n"), block.count(b"\r"))
        lines = max(lines, os.path.getsize(path) // _BYTES_A_LINE)
    return content.hexdigest(), lines


@click.command()
@run_argument
@row_option
@click.option("--note", default="", type=TEXT, help="Why. The customer does not see it.")
@data_options
def close(run_id: str, row: int | None, note: str, options: Options) -> None:
    """Take a handed-over ticket off the queue, without an answer."""
    run = with_client(options, lambda client: client.close_ticket(run_id, note=note, row=row))
    if options.as_json:
        say_json(run.to_json())
    else:
        say(f"Closed {f'row {row} of ' if row else ''}{run.id}.")


@click.command()
@run_argument
@click.argument("route")
@data_options
def correct(run_id: str, route: str, options: Options) -> None:
    """Make a ticket an example of ROUTE, where it should have gone. Later tickets are routed with it."""
    said = with_client(options, lambda client: client.correct_route(run_id, route))
    if options.as_json:
        say_json({"message": said})
    else:
        say(said)
