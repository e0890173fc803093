"""`doggedly build`."""

from typing import Any

import click

from doggedly.cli.driving import start
from doggedly.cli.judge_options import repository_options, strength_options
from doggedly.cli.options import TEXT, Options, given, run_options


@click.command()
@click.argument("goal", type=TEXT)
@repository_options
@click.option("--base", metavar="REV", help="Start from this revision, not from HEAD.")
@click.option("--uncommitted", is_flag=True, help="Start from your uncommitted work, not from HEAD.")
@click.option("--jobs", type=int, metavar="N", help="Tasks at once. Default: 4, or 1 with whole files.")
@click.option("--attempts", type=int, metavar="N", help="For each task. Default: 4, or 8 for a weak model.")
@click.option(
    "--candidates", type=int, metavar="N", help="Give each task to N coders at once, and take the best."
)
@click.option("--ask-after", type=int, metavar="N", help="Ask before each attempt after the Nth.")
@click.option("--no-plan", is_flag=True, help="The goal is the one task; nothing waits for approval.")
@click.option("--no-review", is_flag=True, help="Leave the reviewer out.")
@click.option("--no-lint", is_flag=True, help="Do not run the project's formatters and linters.")
@click.option("--approve-result", is_flag=True, help="Ask before the branch is made.")
@click.option("--mcp", metavar="SERVER", multiple=True, help="More tools for the coder. Repeatable.")
@run_options
@strength_options
def build(no_plan: bool, no_review: bool, no_lint: bool, options: Options, **values: Any) -> None:
    """A planner, a tester, a coder and a reviewer make GOAL (text, @FILE or -) on the branch doggedly/ID."""
    start("build", given(**values, plan=not no_plan, review=not no_review, lint=not no_lint), options)
