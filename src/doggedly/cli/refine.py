"""`doggedly refine`."""

from typing import Any

import click

from doggedly.cli.driving import start
from doggedly.cli.options import TEXT, Options, given, run_options


@click.command()
@click.argument("brief", type=TEXT)
@click.option("--criteria", type=TEXT, multiple=True, help="What the critic judges by. Repeatable.")
@click.option("--rounds", type=int, metavar="N", help="The most drafts to write. Default: 3.")
@click.option(
    "--check",
    metavar="COMMAND",
    help="Must exit 0. It gets the draft on standard input and in the file $DRAFT.",
)
@run_options
def refine(criteria: tuple[str, ...], options: Options, **values: Any) -> None:
    """Draft, critique and revise a text until it is accepted.

    BRIEF may be @FILE, or - for standard input. Out of rounds, it prints the best draft and exits 1.
    """
    start("refine", given(criteria="\n".join(criteria) or None, **values), options)
