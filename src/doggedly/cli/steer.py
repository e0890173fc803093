"""Commands that start any agent, or carry a run on."""

import sys
from typing import Any

import click

from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.cli import driving
from doggedly.cli.driving import carry, drive, with_client
from doggedly.cli.options import (
    TEXT,
    Options,
    data_options,
    drive_options,
    given,
    read_text,
    row_option,
    run_argument,
    run_options,
)
from doggedly.cli.output import say, say_json, tell
from doggedly.runtime.client import receipt
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import Approval, Run

_APPROVAL = click.option(
    "--approval", "approval_id", metavar="ID", help="Which question, if several are open."
)


@click.command()
@click.argument("agent")
@click.option("--input", "text", type=TEXT, default="{}", metavar="JSON", help="The input: JSON, @FILE or -.")
@click.option(
    "--context", type=TEXT, default="null", metavar="JSON", help="For the graph's own context_schema."
)
@run_options
def run(agent: str, text: str, context: str, options: Options) -> None:
    """Run a registered agent, or your own graph as module:attribute."""
    given, values = driving.parse_value(text, "--input"), driving.parse_value(context, "--context")
    drive(options, lambda client: client.submit(agent, given, id=options.id, context=values))


@click.command()
@run_argument
@click.option("--test", metavar="CMD", help="Another test command.")
@click.option("--setup", metavar="CMD", help="Another set-up command.")
@click.option("--service", metavar="CMD", multiple=True, help="One more service for the tests.")
@click.option("--readable", type=click.Path(exists=True), multiple=True, help="One more read-only path.")
@click.option("--env", "variables", metavar="NAME[=VALUE]", multiple=True, help="One more variable.")
@drive_options
def resume(run_id: str, options: Options, **testing: Any) -> None:
    """Carry on from the last finished step. Flags replace the run's stored settings.

    --test, --setup, --service, --readable and --env are for a run that stopped because its tests cannot run.
    """
    changes = given(**testing)
    drive(options, lambda client: client.amend(run_id, changes) if changes else client.get(run_id))


@click.command()
@run_argument
@_APPROVAL
@click.option("--note", default="", type=TEXT, help="Passed on to the model.")
@click.option("--edit", is_flag=True, help="Change the plan or the tool's arguments in $EDITOR first.")
@click.option("--file", metavar="FILE", help="Take the changed plan or arguments from a JSON file.")
@drive_options
def approve(
    run_id: str, approval_id: str | None, note: str, edit: bool, file: str | None, options: Options
) -> None:
    """Say yes to a run's question, and carry on."""

    async def answer(client: InternalClient) -> Run:
        picked, approval = await _pick(client, run_id, approval_id)
        value: Any = driving.parse_edit(read_text(file), file) if file else None
        if edit and approval:
            if approval.value is None:
                raise DoggedlyError(
                    "This question has nothing to edit. Leave --edit out; --note adds a hint."
                )
            value = driving.edit_value(approval)
        return await client.answer(run_id, picked, approve=True, note=note, value=value)

    drive(options, answer)


@click.command()
@run_argument
@_APPROVAL
@click.option("--note", default="", type=TEXT, help="Why. A plan rejected with a note is made again.")
@drive_options
def reject(run_id: str, approval_id: str | None, note: str, options: Options) -> None:
    """Say no to a run's question, and carry on."""

    async def answer(client: InternalClient) -> Run:
        picked, _ = await _pick(client, run_id, approval_id)
        return await client.answer(run_id, picked, approve=False, note=note)

    drive(options, answer)


async def _pick(client: InternalClient, run_id: str, wanted: str | None) -> tuple[str, Approval | None]:
    """Return the id to answer, with its question if that is still open."""
    found = await client.get(run_id)
    if wanted:
        return wanted, next((approval for approval in found.approvals if approval.id == wanted), None)
    if not found.approvals:
        raise Conflict(f"`{run_id}` has no open question: it is {found.status}. {driving.next_steps(found)}")
    if len(found.approvals) > 1:
        listed = "".join(f"\n  --approval {approval.id}  {approval.question}" for approval in found.approvals)
        raise DoggedlyError(f"`{run_id}` has several open questions. Pick one:{listed}")
    return found.approvals[0].id, found.approvals[0]


@click.command()
@run_argument
@click.argument("text", type=TEXT)
@click.option(
    "--staff", is_flag=True, help="TEXT is staff's answer to a ticket, not the customer's next words."
)
@row_option
@click.option("--onto", metavar="REV", help="Put the run's branch on this revision first.")
@drive_options
def reply(run_id: str, text: str, onto: str | None, staff: bool, row: int | None, options: Options) -> None:
    """Continue a run that has ended with a message, or give a hint to one that is at work."""

    async def pass_on(client: InternalClient) -> int:
        found = await client.reply(run_id, text, onto=onto, staff=staff, row=row)
        if found.status != "running":
            return (await carry(client, options, lambda _: client.get(run_id)))[1]
        if options.as_json:
            say_json(found.to_json())
        tell(f"Passed on to {run_id}, for its next step. Watch it with: doggedly logs {run_id} --follow")
        return 0

    sys.exit(with_client(options, pass_on))


@click.command()
@run_argument
@click.option("--note", default="", help="Why.")
@data_options
def cancel(run_id: str, note: str, options: Options) -> None:
    """Stop a run for good, whichever process drives it."""
    cancelled = with_client(options, lambda client: client.cancel(run_id, note=note))
    if options.as_json:
        say_json(cancelled.to_json())
    else:
        say(receipt.headline(cancelled))


@click.command()
@run_argument
@click.option(
    "--at", type=int, required=True, metavar="STEP", help="The first step to do again: see `history`."
)
@click.option("--hint", "--note", "hint", type=TEXT, help="Told to every model from there on.")
@run_options
def fork(run_id: str, at: int, hint: str | None, options: Options) -> None:
    """Start a new run from a step of this one, with its files. The original stays as it is."""
    drive(options, lambda client: client.fork(run_id, at=at, id=options.id, hint=hint))
