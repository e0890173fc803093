"""Driving a run from the command line: progress, questions, signals and the exit code."""

import asyncio
import json
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from doggedly.base.errors import DoggedlyError
from doggedly.base.host import OWNS_PROCESS
from doggedly.base.text import Json, hanging, quoted
from doggedly.cli.options import Options
from doggedly.cli.output import say, say_json, tell
from doggedly.cli.progress import Progress
from doggedly.runtime.agent import Agent
from doggedly.runtime.client import receipt
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.run import ENDED, Approval, Run

_MAX_QUESTIONS_SHOWN = 10

T = TypeVar("T")
Begin = Callable[[InternalClient], Awaitable[Run]]

EXIT_CODES = {
    "succeeded": 0,
    "failed": 1,
    "cancelled": 1,
    "waiting": 3,
    "interrupted": 4,
    "queued": 4,
    "running": 4,
}
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def next_steps(run: Run) -> str:
    """Tell the user which commands answer the run's questions or carry it on."""
    if run.status == "waiting" and run.approvals:
        shown = [_how_to_answer(run, approval) for approval in run.approvals[:_MAX_QUESTIONS_SHOWN]]
        more = (
            [f"\n`doggedly show {run.id} --json` has all the questions."]
            if run.approvals[_MAX_QUESTIONS_SHOWN:]
            else []
        )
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


async def ask_questions(client: InternalClient, run: Run) -> None:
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
        choice = _read_line(menu).lower()[:1]
        if choice == "y":
            return {"approve": True}
        if choice in ("n", "h"):
            return {"approve": choice == "h", "note": _read_line("Your note (Enter for none)")}
        if choice == "e" and editable:
            return {"approve": True, "value": edit_value(approval)}
        if choice == "l":
            raise EOFError


def _read_line(prompt: str) -> str:
    click.echo(f"{prompt}: ", nl=False, err=True)
    if not (line := sys.stdin.readline()):
        raise EOFError
    return line.strip()


def edit_value(approval: Approval) -> Any:
    """Let the person edit the question's value in $EDITOR, and return it."""
    text = json.dumps(approval.value, indent=2, ensure_ascii=False) + "\n"
    text = click.edit(text, extension=".json", require_save=False) or text
    try:
        return parse_edit(text, "The edited text")
    except DoggedlyError as error:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json", delete=False) as kept:
            kept.write(text)
        raise DoggedlyError(f"{error} Your text is in {kept.name}; approve it with --file.") from None


def parse_edit(text: str, what: str) -> Any:
    """Parse an edited value. `null` is refused: the client would take it as approval without an edit."""
    if (value := parse_value(text, what)) is None:
        raise DoggedlyError(f"{what} holds only `null`. Give the edited value, or approve without an edit.")
    return value


def parse_value(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DoggedlyError(f"{what} is not valid JSON: {error}.") from None


def with_client(options: Options, work: Callable[[InternalClient], Awaitable[T]]) -> T:
    async def opened() -> T:
        async with InternalClient(db=options.db, **options.settings) as client:
            return await work(client)

    return asyncio.run(opened())


def start(agent: str, agent_input: Json, options: Options) -> NoReturn:
    """Start a run, drive it, print its result and exit."""
    drive(options, lambda client: client.submit(agent, agent_input, id=options.id))


def drive(options: Options, begin: Begin) -> NoReturn:
    """Make or change a run with `begin`, take it as far as it goes, and exit."""
    sys.exit(with_client(options, lambda client: carry(client, options, begin))[1])


async def carry(client: InternalClient, options: Options, begin: Begin) -> tuple[Run, int]:
    """Drive and report the run that `begin` gives. Returns it as reported, and the exit code."""
    OWNS_PROCESS.set(True)
    # A user's tool or graph may print, and standard output is for the result alone.
    with redirect_stdout(sys.stderr):
        run, stopped_by = await _drive_and_ask(client, await begin(client))
    await report(client, run, options)
    return run, 130 if stopped_by == signal.SIGINT and run.status not in ENDED else EXIT_CODES[run.status]


async def _drive_and_ask(client: InternalClient, run: Run) -> tuple[Run, signal.Signals | None]:
    progress = await Progress.of(client, run)
    stopped_by = None
    if run.status in ENDED:
        await client.work(run.id)  # only sends what is still owed, and tidies up
    while run.status not in ENDED:
        async with progress.showing():
            run, stopped_by = await _work_until_signal(client, run)
        if stopped_by or not (run.status == "waiting" and run.approvals and can_ask()):
            break
        try:
            await ask_questions(client, run)
        except (KeyboardInterrupt, EOFError):
            tell("")
            break
        run = await client.get(run.id)
    return run, stopped_by


async def _work_until_signal(client: InternalClient, run: Run) -> tuple[Run, signal.Signals | None]:
    loop = asyncio.get_running_loop()
    working = asyncio.create_task(client.work(run.id))
    received: list[signal.Signals] = []

    def stop(number: signal.Signals) -> None:
        if received:
            # Asked twice: die now. A run survives that too.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        received.append(number)
        working.cancel()

    handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    for number in handled:
        loop.add_signal_handler(number, stop, number)
    try:
        return await working, None
    except asyncio.CancelledError:
        if not received:
            raise
        return await client.settle(run.id), received[0]
    finally:
        for number in handled:
            loop.remove_signal_handler(number)


async def report(client: InternalClient, run: Run, options: Options) -> None:
    if options.as_json:
        say_json(run.to_json())
    elif text := receipt.latest_result(client, run):
        say(text)
    if agent := client.registry.installed(run.agent):
        write_out(agent, run)
    stands = f"The earlier result stands: doggedly show {run.id}" if run.accepted is not None else ""
    spent = ""
    with suppress(DoggedlyError):  # the database may be the very thing that broke
        spent = receipt.spend(run, await client.spend(run.id))
    tell("\n".join(filter(None, ["\n" + spent, receipt.headline(run), stands, next_steps(run)])))


def write_out(agent: Agent, run: Run) -> None:
    """Writes the result where the run was asked to, whichever command finished it."""
    if not agent.render or not run.input.get("out") or run.as_accepted().status != "succeeded":
        return
    from doggedly.runtime import out_files

    path = Path(run.input["out"])
    if run.accepted is not None and path.exists():
        return  # it was written before the follow-up, and may have been edited since
    text = agent.render(run.as_accepted().output, path.suffix.lower())
    kept = out_files.write_file(path, text.encode(), then=f"run: doggedly resume {run.id}")
    tell(f"Wrote {path}" + (f". The file that was there is kept as {kept}." if kept else ""))
