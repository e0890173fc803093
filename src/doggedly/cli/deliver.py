"""Commands that take a run's result, or clear up after it."""

import asyncio
import sys
from contextlib import suppress

import click

from doggedly.cli.driving import with_client
from doggedly.cli.options import Options, data_options, run_argument
from doggedly.cli.output import say, say_json, tell
from doggedly.client import changes, receipt
from doggedly.client.internal import InternalClient
from doggedly.core.errors import UnknownRun
from doggedly.core.run import ENDED, Json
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

    async def read(client: InternalClient) -> str:
        return await changes.diff(client, await client.get(run_id), task)

    patch = with_client(options, read)
    if options.as_json:
        say_json({"id": run_id, "diff": patch})
    elif not patch:
        tell("No change has been accepted. --task ID shows a failed task's best attempt.")
    elif sys.stdout.isatty():
        say(patch.rstrip("\n"))
    else:
        # Piped, it may go to `git apply`, which needs every byte.
        click.echo(patch.encode(errors="surrogateescape"), nl=False)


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
@data_options
def gc(options: Options) -> None:
    """Remove the work trees of ended runs. Their receipts, diffs and branches stay."""

    async def collect(client: InternalClient) -> dict[str, int]:
        freed = {}
        for run_id in delivery.tree_owners(client.home):
            # An unknown run may belong to another database that shares this home.
            with suppress(UnknownRun):
                if (await client.get(run_id)).status in ENDED:
                    freed[run_id] = await asyncio.to_thread(delivery.remove_trees, client.home, run_id)
        return freed

    freed = with_client(options, collect)
    size = sum(freed.values())
    text = f"Removed the work trees of {plural(len(freed), 'run')}: {size / 1e6:,.1f} MB."
    _print(options, {"runs": list(freed), "bytes": size}, text)
