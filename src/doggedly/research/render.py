"""A run's output as Markdown or as one HTML page. Every word from a source or a model stays text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from doggedly.base.text import Json, printable
from doggedly.research.input import SIGNATURE

Output = Mapping[str, Any]

CAVEAT = f"{SIGNATURE} That does not show that the source is right."
UNVERIFIED = "unverified: goes beyond its quotes"
NO_ANSWER = "No answer passed the checks. The evidence that was found is below."

_LABELS = {
    "disagreements": "Where sources disagree",
    "open_questions": "Open questions",
    "calculations": "Calculations",
    "evidence": "Evidence",
    "notes": "Notes",
    "sources": "Sources",
}
_MARKUP = re.compile(r"[\\`*\[\]<|]|~(?=~)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[#>+=~-]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def markdown(output: Output) -> str:
    return "\n\n".join(filter(None, _blocks(output))) + "\n"


def page(output: Output) -> str:
    """Render the report as HTML with no script or downloads. A citation is a button that opens its quotes."""
    templates = Environment(
        loader=PackageLoader("doggedly.research", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        output,
        labels=_LABELS | output["labels"],
        problems=_problems(output),
        caveat=CAVEAT,
        unverified=UNVERIFIED,
        no_answer=NO_ANSWER,
        by_source=lambda sentence: _by_source(sentence, output),
        citations=sorted(
            {ids for each in _sentences(output["body"]) for ids in _by_source(each, output).values()}
        ),
        grid=_grid,
    )


def plain(output: Output) -> str:
    """The prose without its citations, for a writer that revises it."""
    blocks = [
        output["title"],
        *(block for section in output["body"] for block in _section(section, None)),
    ]
    return "\n\n".join(filter(None, [*blocks, *_listed("Open questions", output["open_questions"])]))


def _blocks(output: Output) -> Iterator[str]:
    claims, labels = {claim["id"]: claim for claim in output["claims"]}, _LABELS | output["labels"]
    yield f"# {_escape(output['title'] or output['question'])}"
    asked = [output["question"]] * bool(output["title"]) + output["follow_ups"]
    yield from (f"*{_escape(question)}*" for question in asked)
    yield "" if output["answer"] else NO_ANSWER
    for section in output["body"]:
        yield from _section(section, output)
    if output["disagreements"]:
        yield f"## {_escape(labels['disagreements'])}"
        for pair in output["disagreements"]:
            sides = (f"“{_escape(_words(claims[n]))}” [{claims[n]['source']}]" for n in pair)
            yield "- " + "\n\n  against ".join(sides)
    yield from _listed(labels["open_questions"], output["open_questions"])
    yield from _listed(labels["calculations"], output["calculations"])
    yield f"## {_escape(labels['evidence'])}"
    yield from map(_quote, claims.values())
    yield from _listed("Failed steps", _problems(output))
    yield from _listed("Removed by the checks", [f"“{r['text']}” {r['reason']}" for r in output["removed"]])
    yield from _listed(labels["notes"], output["notes"])
    yield f"## {_escape(labels['sources'])}"
    yield "\n".join(
        f"- [{s['id']}] {_escape(s['title'])}. {_code(s['location'])}, read {s['time'][:10]}"
        for s in output["sources"]
    )
    yield CAVEAT


def _section(section: Json, output: Output | None) -> Iterator[str]:
    def cited(sentence: Json) -> str:
        marks = "".join(f"[{source}]" for source in _by_source(sentence, output)) if output else ""
        return f"{_escape(sentence['text'])} {marks}".rstrip() + f" ({UNVERIFIED})" * bool(
            sentence["unverified"]
        )

    yield f"## {_escape(section['heading'])}"
    yield " ".join(map(cited, section["sentences"]))
    yield "\n".join(f"- {cited(bullet)}" for bullet in section.get("bullets", ()))
    if table := section.get("table"):
        yield _table(
            [list(map(_escape, table["columns"])), *(list(map(cited, row)) for row in table["rows"])]
        )


def _quote(claim: Json) -> str:
    place = f"page {claim['page']}" if claim["page"] else _escape(claim["heading"])
    origin = f"[{claim['source']}]{f' — {place}' if place else ''}"
    if rows := _grid(claim):
        lines = [*_table([list(map(_escape, row)) for row in rows]).splitlines(), "", origin]
        return "\n".join(f"> {line}".rstrip() for line in lines)
    lines = [_escape(line) for line in _words(claim).splitlines()]
    return "> " + "\\\n> ".join(filter(None, lines)) + f" {origin}"


def _words(claim: Json) -> str:
    return str(claim.get("computed") or claim.get("table") or claim["quote"])


def _grid(claim: Json) -> list[list[str]]:
    """The header and the rows of a quoted table, if it has bars to split them by."""
    lines = [line.strip() for line in claim.get("table", "").splitlines() if line.strip("-|: ")]
    rows = [
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines
    ]
    barred = all(line.startswith("|") and line.endswith("|") for line in lines)
    return rows if barred and len(set(map(len, rows))) == 1 else []


def _table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|" + " --- |" * len(rows[0]), *body])


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    return [f"## {_escape(heading)}", "\n".join(f"- {_escape(line)}" for line in lines)] if lines else []


def _sentences(body: Sequence[Json]) -> Iterator[Json]:
    for section in body:
        yield from (*section["sentences"], *section.get("bullets", ()))
        yield from (cell for row in section.get("table", {}).get("rows", ()) for cell in row)


def _by_source(sentence: Json, output: Output) -> dict[int, tuple[int, ...]]:
    """Group a sentence's claim ids by source id, so a source is cited once however many quotes it gives."""
    sources = {number: output["claims"][number - 1]["source"] for number in sorted(sentence["claims"])}
    return {s: tuple(n for n in sources if sources[n] == s) for s in sorted(set(sources.values()))}


def _problems(output: Output) -> list[str]:
    return [
        f"{step['id']} ({step['description']}) {'was skipped' if step['status'] == 'skipped' else 'failed'}: "
        f"{step['note']}"
        for step in output["steps"]
        if step["status"] != "succeeded"
    ]


def _escape(text: str) -> str:
    line = " ".join(printable(text).split())
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def _code(text: str) -> str:
    return f"`{' '.join(printable(text).splitlines()).replace('`', '%60')}`"
