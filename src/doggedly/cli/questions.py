"""A run's questions: as prompts in a terminal, and as the commands that answer them elsewhere."""

import json
import sys
import tempfile
from typing import Any

import click

from doggedly.cli.output import tell
from doggedly.client.internal import InternalClient
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Approval, Run
from doggedly.core.text import hanging, quoted

_SHOWN = 10


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def next_steps(run: Run) -> str:
    if run.status == "waiting" and run.approvals:
        shown = [_how_to_answer(run, approval) for approval in run.approvals[:_SHOWN]]
        more = [f"\n`doggedly show {run.id} --json` has all the questions."] if run.approvals[_SHOWN:] else []
        return "\n".join([*shown, *more])
    if run.status in ("waiting", "interrupted", "queued"):
        return f"Carry on with: doggedly resume {run.id}"
    if run.handed_over:
        first = run.handed_over[0]
        row = f" --row {first.row}" if first.row else ""
        return (
            f"{f'Row {first.row} is the first that' if first.row else 'It'} waits for staff, "
            f"with {first.priority} priority.\n"
            f"  doggedly reply {run.id} TEXT --staff{row}\n  doggedly close {run.id}{row}"
        )
    return ""


def _how_to_answer(run: Run, approval: Approval) -> str:
    several = len(run.approvals) > 1
    # With the id, a command that is repeated or comes late cannot answer the next question.
    target = f"{run.id} --approval {approval.id}"
    lines = ["", hanging(approval.question) if several else "", quoted(approval.detail), ""]
    lines.append(
        f"  doggedly approve {target}" + ("" if approval.value is None else " [--edit | --file FILE]")
    )
    lines.append(f"  doggedly reject {target} [--note TEXT]")
    if approval.kind == "budget":
        lines.append(f"  doggedly resume {run.id} --{next(iter(approval.value)).replace('_', '-')} N")
    return "\n".join(line for index, line in enumerate(lines) if line or index != 1)


async def ask(client: InternalClient, run: Run) -> None:
    """Put each open question to the person. Ctrl-C or "later" raises, and leaves the run waiting."""
    for approval in run.approvals:
        tell("\n" + "\n\n".join(filter(None, [quoted(approval.detail), hanging(approval.question)])))
        while True:
            try:
                await client.answer(run.id, approval.id, **_read_answer(approval))
                break
            except DoggedlyError as error:
                tell(f"Error: {error}")
                if approval not in (await client.get(run.id)).approvals:
                    break


def _read_answer(approval: Approval) -> dict[str, Any]:
    editable = approval.value is not None
    menu = f"[y]es, [n]o, yes with a [h]int, {'[e]dit, ' if editable else ''}[l]ater"
    while True:
        choice = _line(menu).lower()[:1]
        if choice == "y":
            return {"approve": True}
        if choice in ("n", "h"):
            return {"approve": choice == "h", "note": _line("Your note (Enter for none)")}
        if choice == "e" and editable:
            return {"approve": True, "value": edited(approval)}
        if choice == "l":
            raise EOFError


def _line(prompt: str) -> str:
    click.echo(f"{prompt}: ", nl=False, err=True)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()


def edited(approval: Approval) -> Any:
    """The question's value after a visit to $EDITOR."""
    text = json.dumps(approval.value, indent=2, ensure_ascii=False) + "\n"
    text = click.edit(text, extension=".json", require_save=False) or text
    try:
        return parse_edit(text, "The edited text")
    except DoggedlyError as error:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json", delete=False) as kept:
            kept.write(text)
        raise DoggedlyError(f"{error} Your text is in {kept.name}; approve it with --file.") from None


def parse_edit(text: str, what: str) -> Any:
    """To the client, no value means no edit, so `null` would approve what was offered."""
    if (value := parse_value(text, what)) is None:
        raise DoggedlyError(f"{what} holds only `null`. Give the edited value, or approve without an edit.")
    return value


def parse_value(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DoggedlyError(f"{what} is not valid JSON: {error}.") from None
