"""Checking a command without running it."""

import argparse
import re
import runpy
import sys
import tomllib
from contextlib import suppress
from unittest.mock import patch

import click

from doggedly.cli.main import cli
from tests.manual.pages import ROOT


class _Parsed(BaseException):
    pass


def doggedly(words, *, whole):
    """A command in a sentence is not `whole`: it may lack arguments, and have placeholders for values."""
    top = click.Context(cli)
    command = cli if words[0].startswith("-") else cli.get_command(top, words[0])
    assert command, f"There is no command `doggedly {words[0]}`."
    rest = words if command is cli else words[1:]
    if whole:
        command.make_context(words[0], list(rest), parent=top)
    else:
        command.make_parser(click.Context(command, parent=top)).parse_args(list(rest))


def script(words):
    """`python WORDS`, for a script of this repository. It goes as far as its own argument parser."""
    name, *arguments = words[1:] if words[0] == "-m" else words
    place = ROOT / (name.replace(".", "/") if words[0] == "-m" else name)
    files = list(place.glob("*.py")) if (place / "__main__.py").exists() else [place.with_suffix(".py")]
    assert files[0].exists(), f"There is no {name}."
    if not arguments:
        return
    used = re.search(r"(parse_(?:known_)?args)\(", "".join(file.read_text() for file in files))
    assert used, f"{name} must use argparse."
    parse = getattr(argparse.ArgumentParser, used[1])

    def parse_and_stop(parser, *given):
        parse(parser, *given)
        raise _Parsed

    with (
        patch.object(argparse.ArgumentParser, used[1], parse_and_stop),
        patch.object(sys, "argv", [name, *arguments]),
        suppress(_Parsed),
    ):
        (runpy.run_module if words[0] == "-m" else runpy.run_path)(name, run_name="__main__")


def pip(words):
    known = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert words[0] == "install"
    for extras in re.findall(r"(?:^| )\.\[(.+?)\]", " ".join(words)):
        assert set(extras.split(",")) <= known.keys(), f"Not all of these are extras: {extras}"


def make(words):
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    assert {word for word in words if "=" not in word} <= set(targets), f"make {words}: no such target"


def pytest(words):
    for path in (word for word in words if word.startswith("tests")):
        assert (ROOT / path.partition("::")[0]).exists(), f"There is no {path}."
