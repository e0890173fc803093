"""A `verify` run's output, for a person: as text, and as Markdown."""

import re

from doggedly.base.text import Json, as_lines, clip, fenced, plural, printable, quoted
from doggedly.judge import receipt

_EXPLAINED = 3


def present(output: Json) -> str:
    lines = [receipt.headline(output), *(f"{label}: {text}" for label, text in _facts(output))]
    return "\n\n".join([as_lines(lines), *_failures(output)])


def markdown(output: Json) -> str:
    """The repository's words are all in code spans or fences, so none can become a link or a mention."""
    rows = [f"- **{label}:** {_code(text)}" for label, text in _facts(output)]
    details = [fenced(text, "text") for text in _failures(output)]
    title, _, summary = receipt.headline(output).partition(". ")
    return printable("\n\n".join([f"### {title}", summary, "\n".join(rows), *details]))


def _facts(output: Json) -> list[tuple[str, str]]:
    span = f"{output['base'][:10]}..{output['commit'][:10]}, {plural(len(output['files']), 'file')}"
    return [("Change", span), *receipt.tests(output), *receipt.findings(output), *receipt.conditions(output)]


def _failures(output: Json) -> list[str]:
    traced = [(test, why) for test, why in output["regressions"].items() if "\n" in why]
    return [f"Output of {as_lines([test])}:\n{quoted(clip(why, 1500))}" for test, why in traced[:_EXPLAINED]]


def _code(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {' '.join(text.split())} {ticks}"
