"""Making a claim from a place in a passage, and what a claim shows to whoever relies on it."""

from doggedly.agents.research.grounding import examine, shares_words
from doggedly.agents.research.state import Claim, Excerpt, Source
from doggedly.core.context import Context

MAX_CHARS = 4000
_AROUND = 200


async def make(context: Context, question: str, text: str, excerpt: Excerpt, span: tuple[int, int]) -> Claim:
    """The reader's own words stay only if code sees nothing wrong with them."""
    source, passage, (start, end) = excerpt["source"], excerpt["text"], span
    quote, text = " ".join(passage[start:end].split()), " ".join(text.split())
    claim = Claim(text=quote, quote=quote, source=source, heading=excerpt["heading"], page=None)
    if source["paged"]:
        whole: str = await context.services.records.get(source["record"])
        claim["page"] = whole.count("\f", 0, excerpt["start"] + start) + 1
    tables = [t for t in excerpt.get("tables", ()) if t["start"] <= excerpt["start"] + end - 1 < t["end"]]
    rows = passage[passage.rfind("\n", 0, start) + 1 : end] + passage[end:].partition("\n")[0]
    if tables:
        claim["header"], claim["lines"] = tables[0]["header"], rows
    else:
        claim["around"] = _spaced(passage[max(0, start - _AROUND) : end + _AROUND])
    faulty = examine(text, [shown(claim)], setting=f"{label(claim)} {question}").fault
    if len(text) <= MAX_CHARS and shares_words(text, shown(claim)) and not faulty:
        claim["text"] = text
    return claim


def shown(claim: Claim) -> str:
    """The words that it rests on. A table's row means nothing without the header."""
    if computed := claim.get("computed"):
        return computed
    header, lines = claim.get("header", ""), claim.get("lines", claim["quote"])
    return lines if header in lines else f"{header}\n{lines}"


def label(item: Excerpt | Claim) -> str:
    return f"{item['source']['title']} {item['heading']} {item['source'].get('name', '')}"


def name(source: Source) -> str:
    return source.get("name", source["location"])


def _spaced(text: str) -> str:
    """As a quote is, but still in paragraphs."""
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n")).strip()
