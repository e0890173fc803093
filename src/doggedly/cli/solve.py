"""`doggedly solve`."""

from typing import Any

import click

from doggedly.cli.driving import start
from doggedly.cli.judge_options import strength_options
from doggedly.cli.options import TEXT, Options, given, run_options


@click.command()
@click.argument("task", type=TEXT)
@click.option("--out", metavar="DIR", help="Where the code goes. Default: a folder in DOGGEDLY_HOME.")
@click.option("--tests", metavar="FILE", help="Your tests. Default: the task's examples, or a model's tests.")
@click.option("--check", metavar="CMD", multiple=True, help="A command that must pass too. Repeatable.")
@click.option("--attempts", type=int, metavar="N", help="Default: 6, or up to 12 for a small model.")
@click.option(
    "--candidates", type=int, metavar="N", help="Give the task to N coders at once, and take the best."
)
@click.option("--ask-after", type=int, metavar="N", help="Ask before each attempt after the Nth.")
@run_options
@strength_options
def solve(options: Options, **values: Any) -> None:
    """Write new Python code for TASK (text, @FILE or -), and fix it until its tests pass."""
    start("solve", given(**values), options)
