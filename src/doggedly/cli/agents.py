"""The commands that start `build`, `solve`, `research`, `ask` and `refine`."""

from typing import Any

import click

from doggedly.cli.driving import start
from doggedly.cli.options import TEXT, Options, given, repository_options, run_options, strength_options
from doggedly.documents.document import SEARCH_SERVICES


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
@click.option(
    "--no-lint", is_flag=True, help="Do not run the project's linters, type checkers and formatters."
)
@click.option("--approve-result", is_flag=True, help="Ask before the branch is made.")
@click.option("--mcp", metavar="SERVER", multiple=True, help="More tools for the coder. Repeatable.")
@run_options
@strength_options
def build(no_plan: bool, no_review: bool, no_lint: bool, options: Options, **values: Any) -> None:
    """A planner, a tester, a coder and a reviewer make GOAL (text, @FILE or -) on the branch doggedly/ID."""
    start("build", given(**values, plan=not no_plan, review=not no_review, lint=not no_lint), options)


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


@click.command()
@click.argument("question", type=TEXT)
@click.option("--docs", metavar="PATH", multiple=True, help="A file or folder to search. Repeatable.")
@click.option("--url", "urls", metavar="URL", multiple=True, help="A page to read. Repeatable.")
@click.option("--search", metavar="NAME", help=f"Search the web with one of: {', '.join(SEARCH_SERVICES)}.")
@click.option("--out", metavar="FILE", help="Also write the report here: .md, .html or .json.")
@click.option("--max-steps", type=int, metavar="N", help="For each question or follow-up. Default: 10.")
@click.option("--rounds", type=int, metavar="N", help="How often to look for gaps. Default: 2.")
@click.option("--passages", type=int, metavar="N", help="Read from each search or page. Default: 5.")
@click.option("--embed-all", is_flag=True, default=None, help="Wait until all can be searched by meaning.")
@click.option("--jobs", type=int, metavar="N", help="Steps at a time. Default: 8.")
@click.option("--planner", type=click.Choice(["auto", "model", "code"]), help="auto: code for small models.")
@click.option("--approve-plan", is_flag=True, default=None, help="Wait for a person before any step runs.")
@click.option("--on-error", type=click.Choice(["skip", "abort"]), help="When a step fails. Default: skip.")
@click.option("--step-retries", type=int, metavar="N", help="After a passing fault. Default: 3.")
@click.option("--step-timeout", type=float, metavar="SECONDS", help="For a step's sources. Default: 300.")
@click.option("--allow-private", is_flag=True, default=None, help="Fetch from any private address.")
@click.option(
    "--allow-host", "allow_hosts", metavar="HOST[:PORT]", multiple=True, help="Fetch from this private host."
)
@run_options
def research(options: Options, **request: Any) -> None:
    """Answer QUESTION in a report whose quotes are checked against their sources."""
    start("research", given(**request), options)


@click.command()
@click.argument("question", type=TEXT)
@click.option(
    "--tool",
    "tools",
    metavar="MODULE:FUNCTION",
    multiple=True,
    help="A typed function or a LangChain tool. Repeatable.",
)
@click.option("--mcp", metavar="SERVER", multiple=True, help="An MCP server's command or URL. Repeatable.")
@click.option("--docs", metavar="PATH", multiple=True, help="A file or folder to search. Repeatable.")
@click.option("--approve", metavar="TOOL", multiple=True, help="This tool waits for a person. Repeatable.")
@click.option(
    "--read-only",
    metavar="TOOL",
    multiple=True,
    help="This tool is safe to repeat after a crash. Repeatable.",
)
@click.option("--instructions", type=TEXT, help="Added to the system prompt.")
@click.option("--max-steps", type=int, metavar="N", help="Model calls before it sums up. Default: 20.")
@run_options
def ask(options: Options, **values: Any) -> None:
    """Answer QUESTION with a model, your tools and your documents.

    QUESTION may be @FILE, or - for standard input. `doggedly reply` carries the conversation on.
    """
    start("ask", given(**values), options)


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
