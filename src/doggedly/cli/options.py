"""The arguments and flags that commands share."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import click

from doggedly.base.encoding import read_file, read_stream
from doggedly.base.text import Json

Command = Callable[..., None]

_REPOSITORY = [
    click.option("--repo", metavar="DIR", help="The git repository, or a folder in it. Default: this one."),
    click.option("--test", metavar="CMD", help="The test command. Default: detected."),
    click.option("--check", metavar="CMD", multiple=True, help="A command that must pass too. Repeatable."),
    click.option(
        "--must-pass", metavar="TEST_ID", multiple=True, help="A test that must pass as it is. Repeatable."
    ),
    click.option("--require-proof", is_flag=True, help="Fail unless the result is `proven`."),
    click.option("--setup", metavar="CMD", help="Runs once before the tests, with the network."),
    click.option("--service", metavar="CMD", multiple=True, help="Started before each test run. Repeatable."),
    click.option(
        "--readable", metavar="PATH", multiple=True, help="Visible in the sandbox, read-only. Repeatable."
    ),
    click.option(
        "--env", "variables", metavar="NAME[=VALUE]", multiple=True, help="For the sandbox. Repeatable."
    ),
]


def read_text(source: str) -> str:
    """Read a file, or standard input for `-`, in whatever encoding it was saved."""
    return read_stream(sys.stdin.buffer, "Standard input") if source == "-" else read_file(source)


class _Text(click.ParamType[str]):
    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value == "-":
            return read_text(value)
        # "@shop where is my order?" is a ticket, not a file.
        if value.startswith("@") and (" " not in value or os.path.exists(value[1:])):
            return read_text(value[1:])
        return value


TEXT = _Text()
"""The main text argument: the text itself, `@FILE`, or `-` for standard input."""


@dataclass(frozen=True, kw_only=True)
class Options:
    as_json: bool = False
    db: str | None = None
    id: str | None = None
    settings: Json = field(default_factory=dict)
    """Only those that were given."""


def _pairs(form: str) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], Json | None]:
    def parse(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> Json | None:
        if any("=" not in value for value in values):
            raise click.BadParameter(f"write it as {form}.")
        return dict(value.split("=", 1) for value in values) or None

    return parse


def _prices(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Json | None:
    pairs = _pairs("provider:name=IN,OUT")(context, parameter, values) or {}
    prices = {
        name: dict(zip(("input", "output", "cached"), text.split(",", 2), strict=False))
        for name, text in pairs.items()
    }
    return prices or None


def _profiles(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> Json:
    """Turn --profile into its two settings, `profile` and `role_profiles`."""
    by_role = {role: strength for role, _, strength in (value.rpartition("=") for value in values)}
    return {"profile": by_role.pop("", None), "role_profiles": by_role or None}


sandbox_option = click.option("--sandbox", type=click.Choice(["auto", "bubblewrap", "container", "none"]))
image_option = click.option("--image", help="The image for the container sandbox.")
_DATA = [
    click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output."),
    click.option("--db", metavar="URL", help="A Postgres database. Default: SQLite in DOGGEDLY_HOME."),
]
_SETTINGS = [
    click.option("--model", metavar="PROVIDER:NAME", help="Default: the first one found."),
    click.option(
        "--role-model",
        "role_models",
        metavar="ROLE=PROVIDER:NAME",
        multiple=True,
        callback=_pairs("ROLE=provider:name"),
        help="A model for one role. Repeatable.",
    ),
    click.option(
        "--effort",
        metavar="LEVEL",
        help="How long models reason: none, minimal, low, medium, high, xhigh, max.",
    ),
    click.option(
        "--role-effort",
        "role_efforts",
        metavar="ROLE=LEVEL",
        multiple=True,
        callback=_pairs("ROLE=LEVEL"),
        help="The effort of one role. Repeatable.",
    ),
    click.option("--base-url", metavar="URL", help="Another endpoint. Needs no key."),
    click.option("--send-key", is_flag=True, default=None, help="Let the provider's key go to --base-url."),
    click.option(
        "--window", type=int, metavar="TOKENS", help="The model's context window, if it is unknown."
    ),
    click.option("--edit-format", type=click.Choice(["auto", "tools", "whole"])),
    click.option(
        "--profile",
        metavar="[ROLE=]weak|strong",
        multiple=True,
        callback=_profiles,
        help="How much judgement to leave to the model, or to one role's. Repeatable.",
    ),
    sandbox_option,
    image_option,
    click.option("--command-timeout", type=float, metavar="SECONDS", help="For each test run or command."),
    click.option("--yes", "-y", is_flag=True, default=None, help="Approve the plan, and nothing else."),
    click.option("--notify", metavar="CMD|URL", help="Gets the run's JSON when it needs a person or ends."),
    click.option("--max-calls", type=int, metavar="N"),
    click.option("--max-tokens", type=int, metavar="N"),
    click.option("--max-cost", type=float, metavar="USD"),
    click.option("--max-time", type=float, metavar="SECONDS"),
    click.option(
        "--price",
        "prices",
        metavar="PROVIDER:NAME=IN,OUT[,CACHED]",
        multiple=True,
        callback=_prices,
        help="Dollars for a million tokens. Repeatable.",
    ),
    click.option("--trace", is_flag=True, default=None, help="Send traces, with your code, to LangSmith."),
]
_ID = click.option("--id", "id", help="A name for the new run.")


def _shared(flags: Sequence[Callable[[Command], Command]]) -> Callable[[Command], Command]:
    """Adds flags to a command, which gets their values as one argument, `options`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**values: Any) -> None:
            taken = {name: values.pop(name) for name in names}
            own = {name: taken.pop(name) for name in ("as_json", "db", "id") if name in taken}
            taken |= taken.pop("profile", {})
            settings = {name: value for name, value in taken.items() if value is not None}
            command(**values, options=Options(**own, settings=settings))

        for flag in reversed(flags):
            flag(gather)
        names = [parameter.name for parameter in vars(gather)["__click_params__"][-len(flags) :]]
        return gather

    return decorate


run_argument = click.argument("run_id", metavar="ID")
row_option = click.option("--row", type=click.IntRange(1, 10**9), metavar="N", help="The row of a batch.")
data_options = _shared(_DATA)
drive_options = _shared([*_SETTINGS, *_DATA])
run_options = _shared([*_SETTINGS, _ID, *_DATA])


def given(**values: Any) -> Json:
    """Drop the flags that were left out, so that settings and the agent's defaults apply."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


def repository_options(command: Command) -> Command:
    """Add the flags of the commands that run a repository's tests."""
    for option in reversed(_REPOSITORY):
        command = option(command)
    return command


def strength_options(command: Command) -> Command:
    """Add the mutant and coverage flags. Put it below the decorator that gives the command `options`."""

    @click.option("--mutants", type=int, metavar="N", help="Wrong versions to try. Default: 30.")
    @click.option("--mutation-time", type=float, metavar="SECONDS", help="For all of those together.")
    @click.option("--no-coverage", is_flag=True, help="Do not measure which changed lines the tests run.")
    @click.option(
        "--test-jobs", type=int, metavar="N", help="Test runs at once. Default: the cores, up to 4."
    )
    @functools.wraps(command)
    def with_settings(no_coverage: bool, options: Options, **values: Any) -> None:
        chosen = given(**{name: values.pop(name) for name in ("mutants", "mutation_time", "test_jobs")})
        chosen |= {"coverage": False} if no_coverage else {}
        command(options=replace(options, settings=options.settings | chosen), **values)

    return with_settings
