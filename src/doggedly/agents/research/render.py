"""A run's output as Markdown or as one HTML page. Every word from a source or a model stays text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from doggedly.core.run import Json
from doggedly.core.text import printable

Output = Mapping[str, Any]

CAVEAT = (
    "Code found each quote in its source. That shows that the words exist, not that they support the claim."
)

UNVERIFIED = "unverified: goes beyond its quotes"

_MARKUP = re.compile(r"[\\`*\[\]<]|~(?=~)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+=|~-]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def markdown(output: Output) -> str:
    return "\n\n".join(_blocks(output)) + "\n"


def page(output: Output) -> str:
    """Needs no script and loads nothing: a citation is a button that opens its quote."""
    templates = Environment(
        loader=PackageLoader("doggedly.agents.research", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        output, problems=_problems(output), caveat=CAVEAT, unverified=UNVERIFIED
    )


def _blocks(output: Output) -> Iterator[str]:
    claims = {claim["id"]: claim for claim in output["claims"]}
    yield f"# {_text(output['question'])}"
    for section in output["body"]:
        yield f"## {_text(section['heading'])}"
        yield " ".join(
            f"{_text(sentence['text'])} {_cite(*(claims[number] for number in sentence['claims']))}"
            + (f" ({UNVERIFIED})" if sentence["unverified"] else "")
            for sentence in section["sentences"]
        )
    if output["disagreements"]:
        yield "## Where sources disagree"
        for pair in output["disagreements"]:
            yield "- " + "\n\n  against ".join(
                f"“{_text(claims[n]['quote'])}” {_cite(claims[n])}" for n in pair
            )
    yield "## Evidence"
    for claim in claims.values():
        if claim["text"] != claim["quote"]:
            yield f"{_text(claim['text'])} {_cite(claim)}"
        place = f"page {claim['page']}" if claim["page"] else _text(claim["heading"])
        yield f"> {_text(claim['quote'])} {_cite(claim)}{f' — {place}' if place else ''}"
    lists = {
        "Failed steps": _problems(output),
        "Open questions": output["open_questions"],
        "Notes": output["notes"],
    }
    for heading, lines in lists.items():
        if lines:
            yield f"## {heading}"
            yield "\n".join(f"- {_text(line)}" for line in lines)
    yield "## Sources"
    yield "\n".join(
        f"- [{s['id']}] {_text(s['title'])}. {_code(s['location'])}, read {s['time'][:10]}"
        for s in output["sources"]
    )
    yield CAVEAT


def _problems(output: Output) -> list[str]:
    return [
        f"{step['id']} ({step['description']}) {'was skipped' if step['status'] == 'skipped' else 'failed'}: "
        f"{step['note']}"
        for step in output["steps"]
        if step["status"] != "succeeded"
    ]


def _cite(*claims: Json) -> str:
    return "".join(f"[{source}]" for source in sorted({claim["source"] for claim in claims}))


def _text(text: str) -> str:
    line = " ".join(printable(text).split())
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def _code(text: str) -> str:
    return f"`{' '.join(printable(text).splitlines()).replace('`', '%60')}`"
