"""Commands for the staff of a desk."""

import click

from doggedly.cli.driving import with_client
from doggedly.cli.options import TEXT, Options, data_options, row_option, run_argument
from doggedly.cli.output import say, say_json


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
