"""Results go to standard output and progress to standard error. Neither can steer the terminal."""

import json
import time
from collections.abc import Sequence
from typing import Any

import click

from doggedly.base.text import printable


def say(text: str) -> None:
    click.echo(printable(text))


def tell(text: str) -> None:
    click.echo(printable(text), err=True)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value))


def clock(seconds: float, form: str = "%H:%M:%S") -> str:
    return time.strftime(form, time.localtime(seconds))


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
