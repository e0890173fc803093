"""`doggedly research`."""

from typing import Any

import click

from doggedly.cli.driving import start
from doggedly.cli.options import TEXT, Options, given, run_options
from doggedly.core.ports.sources import SEARCH_SERVICES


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
