"""Commands that take a run's result, or clear up after it."""

import sys
from dataclasses import asdict

import click

from doggedly.cli.driving import with_client
from doggedly.cli.options import Options, data_options, run_argument
from doggedly.cli.output import say, say_json, tell
from doggedly.client import changes, pruning, receipt
from doggedly.client.internal import InternalClient
from doggedly.core.run import Json
from doggedly.core.text import fenced, one_line, plural
from doggedly.workspace import delivery

_PARTIAL = click.option("--partial", is_flag=True, help="Take the accepted tasks of a run that failed.")


def _print(options: Options, data: Json, text: str) -> None:
    say_json(data) if options.as_json else say(text)


@click.command()
@run_argument
@click.option("--task", metavar="ID", help="One task's change; for a failed task, its best attempt.")
@data_options
def diff(run_id: str, task: str | None, options: Options) -> None:
    """Print a run's change as a patch."""
    # Piped, it may go to `git apply`, which needs every byte.
    piped = not options.as_json and not sys.stdout.isatty()

    async def read(client: InternalClient) -> str:
        return await changes.diff(client, await client.get(run_id), task, exact=piped)

    patch = with_client(options, read)
    if options.as_json:
        say_json({"id": run_id, "diff": patch})
    elif not patch:
        tell("No change has been accepted. --task ID shows a failed task's best attempt.")
    elif piped:
        click.echo(patch.encode(errors="surrogateescape"), nl=False)
    else:
        say(patch.rstrip("\n"))


@click.command()
@run_argument
@_PARTIAL
@data_options
def apply(run_id: str, partial: bool, options: Options) -> None:
    """Merge a run's branch into the branch that you have checked out."""

    async def merge(client: InternalClient) -> str:
        return await delivery.apply(*changes.branch(await client.get(run_id), even_if_failed=partial))

    message = with_client(options, merge)
    _print(options, {"id": run_id, "message": message}, message)


@click.command()
@run_argument
@_PARTIAL
@click.option("--remote", default="origin", show_default=True)
@click.option("--draft", is_flag=True)
@data_options
def pr(run_id: str, partial: bool, remote: str, draft: bool, options: Options) -> None:
    """Push a run's branch and open a pull request through gh, with the receipt as its body."""

    async def publish(client: InternalClient) -> str:
        run = await client.get(run_id)
        repo, branch = changes.branch(run, even_if_failed=partial)
        # In a fence, a model's words cannot mention people, close issues or load images.
        body = fenced(await receipt.receipt(client, run), "text")
        title = one_line(run.input["goal"].strip().partition("\n")[0], 72)
        return await delivery.pull_request(repo, branch, title=title, body=body, remote=remote, draft=draft)

    url = with_client(options, publish)
    _print(options, {"id": run_id, "url": url}, url)


@click.command()
@click.option(
    "--days",
    type=click.IntRange(0, 36_500),
    default=7,
    show_default=True,
    help="Keep what was used this lately.",
)
@data_options
def gc(days: int, options: Options) -> None:
    """Remove the work trees of ended runs. Their receipts, diffs and branches stay.

    Unless it was used lately or an unfinished run needs it, this goes too: document indexes, what --setup
    made, the demo's sample projects, and the private commits of repositories that no longer exist.
    """
    pruned = with_client(options, lambda client: pruning.prune(client, days=days))
    removed = f"the work trees of {plural(len(pruned.runs), 'run')} and {plural(len(pruned.paths), 'cache')}"
    _print(options, asdict(pruned), f"Removed {removed}: {pruned.bytes / 1e6:,.1f} MB.")
