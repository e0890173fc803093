"""Has a model read passages, and keeps the claims whose quotes are found in the stored text."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from doggedly.base.errors import UnusableReply
from doggedly.base.text import clip, one_line
from doggedly.documents.document import Document
from doggedly.documents.quotes import locate
from doggedly.research import claims, table_queries
from doggedly.research.gathering import stored_document
from doggedly.research.prompt_budget import in_parts, prompts, room
from doggedly.research.state import Claim, Evidence, Excerpt, Link
from doggedly.runtime.context import Context

_MAX_QUERIES = 10


class Finding(BaseModel):
    claim: str
    quote: str
    passage: int = 0


class Findings(BaseModel):
    findings: list[Finding]
    answer: str = ""
    read_on: list[int] = []
    follow: list[int] = []
    tables: list[table_queries.Query] = []


async def read(
    context: Context,
    role: str,
    question: str,
    focus: str,
    gathered: Evidence,
    *,
    known: Sequence[Claim],
    last: bool,
) -> tuple[Evidence, str]:
    """Read the unread excerpts, noting any part that fails. Raises UnusableReply if all do."""
    excerpts = gathered["excerpts"][gathered.get("read", 0) :]
    links: Sequence[Link] = [] if last else gathered.get("links", [])
    tabular = {e["source"]["record"]: e["source"] for e in excerpts if e["tables"]}
    documents = {key: await stored_document(context, source) for key, source in tabular.items()}
    system = prompts("reader", last=last, links=bool(links), tables=bool(tabular))

    limit = await room(context, role, question)
    so_far = clip("\n".join(claim["text"] for claim in known), limit // 5)

    async def ask(part: Sequence[Excerpt]) -> Findings:
        text = prompts("read", question=question, focus=focus, excerpts=part, links=links, known=so_far)
        return await context.structured(
            role,
            text,
            Findings,
            system=system,
            check=lambda reply: _computed(context, reply, part, documents),
        )

    parts = await in_parts(excerpts, lambda e: len(e["text"]) + 200, limit - len(so_far), ask)
    errors = [reply for _, reply in parts if isinstance(reply, UnusableReply)]
    if errors and len(errors) == len(parts):
        raise errors[0]
    found = Evidence(claims=[], dropped=0, answer="", read_on=[], follow=[])
    for part, reply in parts:
        if isinstance(reply, Findings):
            checked = await check(context, question, reply.findings, part)
            found["claims"] += checked["claims"] + _computed(context, reply, part, documents)
            found["dropped"] += checked["dropped"]
            found["answer"] = found["answer"] or (
                checked["answer"] and one_line(reply.answer or checked["answer"], 300)
            )
            found["read_on"] += [part[n - 1] for n in reply.read_on if 0 < n <= len(part) and not last]
            found["follow"] += [links[n - 1]["url"] for n in reply.follow if 0 < n <= len(links)]
    return found, f"some passages went unread: {errors[0]}" if errors else ""


async def check(
    context: Context, question: str, findings: Sequence[Finding], excerpts: Sequence[Excerpt]
) -> Evidence:
    """Make claims of the findings whose quotes are found. The model's passage number only breaks ties."""
    made: list[Claim] = []
    dropped = 0
    for finding in findings:
        named = excerpts[max(finding.passage - 1, 0) : max(finding.passage, 0)]
        places = _places(finding.quote, [*named, *excerpts])
        made += [await claims.make(context, question, finding.claim, *place) for place in places]
        dropped += not places
    return {"claims": made, "answer": made[0]["text"] if made else "", "dropped": dropped}


def _places(quote: str, excerpts: Sequence[Excerpt]) -> list[tuple[Excerpt, tuple[int, int]]]:
    """Locate a quote in the excerpts. Rows that were picked from a table are each a quote of their own."""
    if len(quote) > claims.MAX_CHARS:
        return []
    for excerpt in excerpts:
        if span := locate(quote, excerpt["text"]):
            return [(excerpt, span)]
    for excerpt in (each for each in excerpts if each["tables"]):
        headers = [line.strip() for table in excerpt["tables"] for line in table["header"].splitlines()]
        rows = [row for row in quote.splitlines() if row.strip("-|: ") and row.strip() not in headers]
        if all(spans := [locate(row, excerpt["text"]) for row in rows]) and rows:
            return [(excerpt, span) for span in spans if span]
    return []


def _computed(
    context: Context, reply: Findings, excerpts: Sequence[Excerpt], documents: Mapping[str, Document]
) -> list[Claim]:
    """Run the reply's table queries. Raises ValueError, with words for the model, for one that cannot run."""
    if len(reply.tables) > _MAX_QUERIES:
        raise ValueError(f"ask for at most {_MAX_QUERIES} calculations.")
    made = []
    for query in reply.tables:
        if not 0 < query.passage <= len(excerpts) or not (excerpt := excerpts[query.passage - 1])["tables"]:
            raise ValueError(f"passage {query.passage} has no table.")
        source, starts = excerpt["source"], [table["start"] for table in excerpt["tables"]]
        document = documents[source["record"]]
        tables = [table for table in context.services.sources.tables(document) if table.start in starts]
        named = {query.column, query.group_by, *(condition.column for condition in query.where)}
        table = max(tables, key=lambda each: len(named.intersection(each.columns)))
        result, header = table_queries.run(query, table), " ".join(table.header.split())
        page = document.text.count("\f", 0, table.start) + 1 if source["paged"] else None
        claim = Claim(text=result, quote=header, source=source, heading=excerpt["heading"], page=page)
        made.append(claim | {"computed": result, "header": table.header})
    return made
