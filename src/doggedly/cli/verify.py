"""`doggedly verify`."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import click

from doggedly.agents.verify import markdown
from doggedly.base.text import fenced
from doggedly.cli.driving import carry, start, with_client
from doggedly.cli.options import Options, given, repository_options, run_options, strength_options
from doggedly.cli.output import say, say_json
from doggedly.judge.options import EmptyChange
from doggedly.runtime.client.internal import InternalClient


@click.command()
@click.argument("rev", required=False)
@click.option("--base", metavar="REV", help="What to compare with. Default: the default branch.")
@click.option("--uncommitted", is_flag=True, help="Judge your working tree, with its untracked files.")
@click.option(
    "--quick", is_flag=True, help="Run only the tests that can reach the change. At most `checked`."
)
@repository_options
@click.option("--markdown", "as_markdown", is_flag=True, help="Print the receipt as Markdown.")
@click.option("--allow-empty", is_flag=True, help="Exit with 0 when there is no change.")
@click.option(
    "--no-lint", is_flag=True, help="Do not run the project's linters, type checkers and formatters."
)
@run_options
@strength_options
def verify(as_markdown: bool, allow_empty: bool, no_lint: bool, options: Options, **values: Any) -> None:
    """Judge the change that REV (default: HEAD) makes, by old and new tests on old and new code.

    It needs no model and no key. It exits with 1 if something regressed.
    """
    if as_markdown and options.as_json:
        raise click.UsageError("Choose one of --json and --markdown.")
    if no_lint:
        options = replace(options, settings=options.settings | {"lint": False})
    try:
        if not as_markdown:
            start("verify", given(**values), options)
        sys.exit(with_client(options, lambda client: _as_markdown(client, options, given(**values))))
    except EmptyChange as empty:
        if not allow_empty:
            raise
        say_json({"status": "succeeded", "reason": str(empty), "output": {}}) if options.as_json else say(
            str(empty)
        )


async def _as_markdown(client: InternalClient, options: Options, request: dict[str, Any]) -> int:
    with redirect_stdout(sys.stderr):
        run, code = await carry(client, options, lambda _: client.submit("verify", request, id=options.id))
    say(
        markdown(run.output)
        if run.output
        else f"### Not judged\n\n{fenced(run.reason or run.status, 'text')}"
    )
    return code
