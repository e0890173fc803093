"""Commands that look at one run, or at an agent."""

import json
from dataclasses import asdict

import click

from doggedly.agents import drawing
from doggedly.base.text import Json
from doggedly.cli import driving, progress
from doggedly.cli.driving import with_client
from doggedly.cli.options import Options, data_options, run_argument
from doggedly.cli.output import clock, say, say_json, table
from doggedly.runtime.client import receipt
from doggedly.runtime.client.internal import InternalClient
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import Moment, Step


@click.command()
@run_argument
@click.option(
    "--at", type=int, metavar="STEP", help="The state, prompts and replies of a step: see `history`."
)
@click.option("--all", "whole", is_flag=True, help="List every finding, and not only the first five.")
@click.option("--annotations", is_flag=True, help="Print the findings as annotations for GitHub Actions.")
@data_options
def show(run_id: str, at: int | None, whole: bool, annotations: bool, options: Options) -> None:
    """Print a run's receipt: how it ended, what it made and what it cost."""

    async def print_it(client: InternalClient) -> None:
        if at is not None:
            moment = await client.moment(run_id, at=at)
            return say_json(asdict(moment)) if options.as_json else say(_moment(moment))
        run = await client.get(run_id)
        if options.as_json:
            return say_json(run.to_json() | {"spend": [asdict(part) for part in await client.spend(run_id)]})
        if annotations:
            from doggedly.judge.receipt import annotations as of_output

            return say("\n".join(of_output(run.output) if "proof" in run.output else ()))
        return say(f"{await receipt.receipt(client, run, whole=whole)}\n{driving.next_steps(run)}".rstrip())

    with_client(options, print_it)


def _moment(moment: Moment) -> str:
    parts = [f"Step {moment.step.number}: {_place(moment.step)}"]
    parts.append(f"State before it:\n{json.dumps(moment.state, indent=2, ensure_ascii=False)}")
    for call in moment.calls:
        parts.append(f"=== {call.role} ({call.model}): {receipt.usage(call.usage)}")
        parts += [_message(message["type"], message["data"]) for message in call.prompt]
        parts.append(_message(f"reply ({call.finish})", call.reply["data"]))
    return "\n\n".join(parts)


def _message(title: str, data: Json) -> str:
    content = data["content"]
    lines = [content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)]
    lines += [f"{call['name']}({json.dumps(call['args'])})" for call in data.get("tool_calls", ())]
    return "\n".join(filter(None, [f"--- {title}", *lines]))


def _place(step: Step) -> str:
    return " > ".join([*step.path, ", ".join(step.nodes) or "(finished)"])


@click.command()
@run_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing while the run works.")
@data_options
def logs(run_id: str, follow: bool, options: Options) -> None:
    """Print a run's events. With --json, a list; with --follow too, one object a line."""

    async def print_them(client: InternalClient) -> None:
        if options.as_json and not follow:
            say_json([asdict(event) async for event in client.events(run_id)])
            return
        async for event in client.events(run_id, follow=follow):
            if options.as_json:
                say_json(asdict(event))
            else:
                say(f"{clock(event.time)} {event.kind:<8} {progress.line(event)}")

    with_client(options, print_them)


@click.command()
@run_argument
@data_options
def history(run_id: str, options: Options) -> None:
    """List a run's steps. `show --at` opens one, and `fork --at` starts again just before it."""
    steps = with_client(options, lambda client: client.history(run_id))
    if options.as_json:
        say_json([asdict(step) for step in steps])
    else:
        rows = [(str(step.number), clock(step.time), str(step.calls or ""), _place(step)) for step in steps]
        say(table([("STEP", "TIME", "CALLS", "NODE"), *rows]))


@click.command()
@click.argument("agent")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def graph(agent: str, as_json: bool) -> None:
    """Print an agent's graph as Mermaid. AGENT may also be one of the shared loops, `fix` and `act`."""
    mermaid = drawing.mermaid(Registry(), agent).rstrip()
    if as_json:
        say_json({"agent": agent, "mermaid": mermaid})
    else:
        say(mermaid)
