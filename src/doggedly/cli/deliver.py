"""Commands that take a run's result, or clear up after it."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import click

from doggedly.base.errors import DoggedlyError
from doggedly.base.text import Json, one_line, plural
from doggedly.cli.driving import with_client
from doggedly.cli.options import TEXT, Command, Options, data_options, run_argument
from doggedly.cli.output import say, say_json, tell
from doggedly.cli.progress import Progress
from doggedly.delivery.apply import apply_work
from doggedly.delivery.pull_request import pull_request
from doggedly.delivery.runs import deliverable_run, work_of
from doggedly.delivery.work import Refused, Work
from doggedly.git.github import item_at
from doggedly.runtime.client import changes, pruning, receipt
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Run

_REPO = click.option("--repo", metavar="DIR", help="Where the run's repository is now, if it has moved.")
_DELIVERY = [
    click.option("--partial", is_flag=True, help="Take the accepted tasks of a run that failed."),
    _REPO,
    click.option("--message", "-m", type=TEXT, help="Deliver the change as one commit, with this message."),
    click.option("--no-hooks", is_flag=True, help="Do not run your git hooks."),
    click.option(
        "--host-hooks",
        is_flag=True,
        help="Run your git hooks outside the sandbox. They can run the change's code.",
    ),
    click.option("--no-tests", is_flag=True, help="Do not test the merged files, although the target moved."),
]


def _delivery_options(command: Command) -> Command:
    for option in reversed(_DELIVERY):
        command = option(command)
    return command


def _deliver(
    run_id: str, options: Options, flags: Json, step: Callable[[InternalClient, Run, Work], Awaitable[str]]
) -> str:
    """Do what `apply` and `pr` share. A change that the tests or a hook refuse is exit code 1."""
    if flags["message"] is not None and not flags["message"].strip():
        raise DoggedlyError("The message is empty. Give its text, or leave --message out.")

    async def deliver(client: InternalClient) -> str:
        async def drive(judging: Run) -> Run:
            async with (await Progress.of(client, judging)).showing():
                return await client.work(judging.id)

        run, driver = await client.get(run_id), None if flags["no_tests"] else drive
        work = await work_of(client, run, partial=flags["partial"], repo=flags["repo"], drive=driver)
        work = replace(work, hooks=not flags["no_hooks"], message=flags["message"], tell=tell)
        work = replace(work, hook_sandbox=None) if flags["host_hooks"] else work
        return await step(client, await deliverable_run(client, run, partial=flags["partial"]), work)

    try:
        return with_client(options, deliver)
    except Refused as refusal:
        tell(str(refusal))
        sys.exit(1)


def _subject(run: Run) -> str:
    """Return the goal as a title, or the first task if the goal is only an issue's address."""
    goal: str = run.input["goal"]
    tasks = run.output.get("tasks")
    return str(tasks[0]["description"]) if tasks and item_at(goal.strip()) else goal


def _print(options: Options, data: Json, text: str) -> None:
    say_json(data) if options.as_json else say(text)


@click.command()
@run_argument
@click.option("--task", metavar="ID", help="One task's change; for a failed task, its best attempt.")
@_REPO
@data_options
def diff(run_id: str, task: str | None, repo: str | None, options: Options) -> None:
    """Print a run's change as a patch."""
    # Piped, it may go to `git apply`, which needs every byte.
    piped = not options.as_json and not sys.stdout.isatty()

    async def read(client: InternalClient) -> str | bool:
        run = await client.get(run_id)
        if piped:
            return await changes.write_patch(client, run, task, partial(click.echo, nl=False), repo=repo)
        return await changes.diff(client, run, task, repo=repo)

    patch = with_client(options, read)
    if options.as_json:
        say_json({"id": run_id, "diff": patch})
    elif not patch:
        tell("No change has been accepted. --task ID shows a failed task's best attempt.")
    elif isinstance(patch, str):
        say(patch.rstrip("\n"))


@click.command()
@run_argument
@_delivery_options
@data_options
def apply(run_id: str, options: Options, **flags: Any) -> None:
    """Merge a run's branch into the branch that you have checked out.

    If that branch has moved since the run, the merged files are tested first.
    """
    message = _deliver(run_id, options, flags, lambda _client, _run, work: apply_work(work))
    _print(options, {"id": run_id, "message": message}, message)


@click.command()
@run_argument
@_delivery_options
@click.option("--remote", default="origin", show_default=True, help="Where to push the branch.")
@click.option("--base", metavar="BRANCH", help="The branch to merge into. Default: where the run began.")
@click.option("--draft", is_flag=True)
@data_options
def pr(run_id: str, remote: str, base: str | None, draft: bool, options: Options, **flags: Any) -> None:
    """Push a run's branch and open a pull request through gh, with the receipt as its body.

    If it has one already, that gets the new commits and the new receipt.
    """

    async def propose(client: InternalClient, run: Run, work: Work) -> str:
        title = one_line((work.message or _subject(run)).strip().partition("\n")[0], 72)
        text = await receipt.receipt(client, run)
        return await pull_request(work, title=title, receipt=text, remote=remote, base=base, draft=draft)

    url = _deliver(run_id, options, flags, propose)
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

    Unless it was used lately or an unfinished run needs it, this goes too: document indexes, build
    caches, what --setup made, the demo's sample projects, and the private commits of repositories that no
    longer exist.
    """
    pruned = with_client(options, lambda client: pruning.prune(client, days=days))
    removed = f"the work trees of {plural(len(pruned.runs), 'run')} and {plural(len(pruned.paths), 'cache')}"
    _print(options, asdict(pruned), f"Removed {removed}: {pruned.bytes / 1e6:,.1f} MB.")
