"""The flags of the commands that run a repository's tests."""

import functools
from dataclasses import replace
from typing import Any

import click

from doggedly.cli.options import Command, Options, given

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


def repository_options(command: Command) -> Command:
    for option in reversed(_REPOSITORY):
        command = option(command)
    return command


def strength_options(command: Command) -> Command:
    """Goes below the decorator that gives the command its `options`."""

    @click.option("--mutants", type=int, metavar="N", help="Wrong versions to try. Default: 6.")
    @click.option("--mutation-time", type=float, metavar="SECONDS", help="For all of those together.")
    @click.option("--no-coverage", is_flag=True, help="Do not measure which changed lines the tests run.")
    @functools.wraps(command)
    def with_settings(
        mutants: int | None, mutation_time: float | None, no_coverage: bool, options: Options, **values: Any
    ) -> None:
        chosen = given(mutants=mutants, mutation_time=mutation_time, coverage=False if no_coverage else None)
        command(options=replace(options, settings=options.settings | chosen), **values)

    return with_settings
