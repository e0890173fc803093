"""`doggedly ask`."""

from typing import Any

import click

from doggedly.cli.driving import start
from doggedly.cli.options import TEXT, Options, given, run_options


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
