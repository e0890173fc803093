"""The `doggedly` command. Each subcommand is imported only when it runs."""

import atexit
import gc
import importlib
import io
import keyword
import os
import sys

import click

from doggedly.base.errors import Broken, DoggedlyError
from doggedly.base.text import printable
from doggedly.runtime.built_in import BUILT_IN

_ALLOCATIONS_AT_START = 600_000
_ALLOCATIONS_A_COLLECTION = 50_000

# Section -> command -> (module, summary). The summaries live here so that --help imports no command.
_COMMANDS = {
    "Agents": {
        **{name: (agent.command, agent.summary) for name, agent in BUILT_IN.items()},
        "run": ("steer", "Run any registered agent, or module:attribute."),
    },
    "Look at runs": {
        "runs": ("runs", "List runs, newest first."),
        "show": ("inspect_runs", "Print a run's receipt, or one of its steps."),
        "logs": ("inspect_runs", "Print a run's events."),
        "history": ("inspect_runs", "List a run's steps."),
    },
    "Steer a run": {
        "resume": ("steer", "Carry on after a crash or a spent budget."),
        "approve": ("steer", "Say yes to a run's question, and carry on."),
        "reject": ("steer", "Say no to a run's question, and carry on."),
        "reply": ("steer", "Continue a conversation."),
        "cancel": ("steer", "Stop a run for good."),
        "fork": ("steer", "Start a new run from a step of an old one."),
    },
    "Staff a desk": {
        "close": ("triage", "Take a handed-over ticket off the queue."),
        "correct": ("triage", "Make a ticket an example of its right route."),
    },
    "Take the result": {
        "diff": ("deliver", "Print a run's change."),
        "apply": ("deliver", "Merge a run's branch into your checkout."),
        "pr": ("deliver", "Push a run's branch and open a pull request."),
        "export": ("export", "Write a run as one file."),
        "import": ("export", "Open an exported file as a run, executing nothing."),
        "replay": ("export", "Run an exported file again, with no model."),
    },
    "The rest": {
        "demo": ("demo", "Watch the squad change a sample project."),
        "doctor": ("doctor", "Check git, the sandbox, the model and the database."),
        "graph": ("inspect_runs", "Print an agent's graph as Mermaid."),
        "gc": ("deliver", "Remove the work trees of ended runs, and unused caches."),
        "serve": ("serve", "Serve the HTTP API and the web page."),
        "worker": ("serve", "Drive runs from a Temporal queue."),
    },
}
_MODULES = {name: module for section in _COMMANDS.values() for name, (module, _) in section.items()}


def tune() -> None:
    # Imports make half a million objects and no garbage, which Python's default would scan again and again.
    gc.set_threshold(_ALLOCATIONS_AT_START)
    gc.callbacks.append(_after_the_start)
    atexit.register(gc.freeze)  # and again, several times, on the way out


def _after_the_start(*_: object) -> None:
    """A process that lives long must collect its garbage in good time."""
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"doggedly.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except (DoggedlyError, OSError) as error:
            from doggedly.base.disk import DISK_FULL, is_full

            full = is_full(error)
            if not full and isinstance(error, OSError):
                raise
            message = DISK_FULL if full and DISK_FULL not in str(error) else printable(str(error))
            click.echo(f"Error: {message}", err=True)
            ctx.exit(4 if full or isinstance(error, Broken) else 2)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="doggedly")
def cli() -> None:
    """Agents that prove their work and survive being killed.

    Exit codes: 0 succeeded, 1 failed, 2 bad usage, 3 waiting for a person, 4 interrupted.
    """


def main() -> None:
    tune()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # `python -m doggedly` in a repository must not import that repository's files as our libraries.
    if sys.path and sys.path[0] == os.getcwd():
        del sys.path[0]
    cli(prog_name="doggedly")
