"""Finds and fetches the passages that a step reads, and describes the user's documents to the planner."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import urljoin, urlsplit

from doggedly.base.errors import Broken
from doggedly.base.text import Json, one_line, plural
from doggedly.documents.document import Access, Document, Entry, Passage, SourceError, Unread
from doggedly.documents.library import Library
from doggedly.documents.ranking import stems, terms
from doggedly.documents.search import find, short_path
from doggedly.research import input
from doggedly.research.state import Evidence, Excerpt, Link, Source, StepState, TablePart
from doggedly.runtime.context import Context

_MAX_DOCUMENTS_LISTED = 120
_MAX_MATCHES_LISTED = 40
_FOLDERS = 20
_NAMED = 20
_OF_MANY = 5

MAX_ROUNDS = 3
MAX_REQUESTS = 4
"""Of passages to read on from, and of links to follow, in one round."""

_AROUND_CHARS = 12_000
_MAX_LINKS = 80

MAX_WAIT = 120
_RESULTS = 8
_PAGES = 3
_READ_WHOLE_CHARS = 24_000
"""Characters. A document up to this long is read from start to end."""


# What the planner is told of the user's documents, and what the report says of those that were not read.


async def documents_overview(
    sources: Library, paths: Sequence[str], question: str, *, leave_out: str | None
) -> str:
    """List every document if they are few, or else the folders and those that best match the question."""
    entries, lines = [each for each in await sources.catalog(paths) if each.location != leave_out], []
    if len(entries) > _MAX_DOCUMENTS_LISTED:
        folders = Counter(str(PurePosixPath(short_path(each.location, paths)).parent) for each in entries)
        counts = ", ".join(f"{count:,} in {folder}/" for folder, count in folders.most_common(_FOLDERS))
        lines = [
            f"{plural(len(entries), 'document')}: {counts}. Those that share most words with the question:"
        ]
        hits = await sources.search_docs(paths, terms(question), 4 * _MAX_MATCHES_LISTED)
        by_location = {entry.location: entry for entry in entries}
        places = dict.fromkeys(hit.location for hit in hits if not hit.navigation)
        entries = [by_location[place] for place in places if place in by_location][:_MAX_MATCHES_LISTED]
    return "\n".join([*lines, *(_line(entry, paths) for entry in entries)])


async def resolve_document(sources: Library, paths: Sequence[str], name: str) -> str:
    """The location of the one document that the planner means."""
    places = [entry.location for entry in await sources.catalog(paths)]
    found = [place for place in places if name in (place, short_path(place, paths))]
    found = found or [place for place in places if place.endswith(f"/{name}")]
    if len(found) != 1:
        raise SourceError(f"{plural(len(found), 'document')} have the path {one_line(name)}")
    return found[0]


def unread_notes(left_out: Sequence[Unread], paths: Sequence[str]) -> list[str]:
    """List unread files by cause, the rarest first, so that many pictures do not hide one contract."""
    groups: dict[tuple[bool, str], list[str]] = {}
    for each in left_out:
        groups.setdefault((each.in_part, each.cause), []).append(short_path(each.location, paths))
    notes = []
    for (in_part, cause), names in sorted(groups.items(), key=lambda item: (item[0][0], len(item[1]))):
        named = names if len(names) <= _NAMED else names[:_OF_MANY]
        more = f" and {len(names) - len(named):,} more, listed in the JSON" if len(named) < len(names) else ""
        notes.append(f"{'Read in part' if in_part else 'Not read'}: {', '.join(named)}{more}: {cause}")
    return notes


def _line(entry: Entry, paths: Sequence[str]) -> str:
    path = one_line(short_path(entry.location, paths), 200)
    title = "" if path.endswith(entry.title) else f": {one_line(entry.title)}"
    return f"{path}{title} ({plural(entry.chars, 'character')})"


# Storing what a step reads: each document's whole text, and the passages of it that a model is shown.


async def store_source(context: Context, document: Document, paths: Sequence[str], *, local: bool) -> Source:
    return Source(
        location=document.location,
        name=short_path(document.location, paths),
        title=document.title,
        time=document.time,
        sha256=hashlib.sha256(document.text.encode()).hexdigest(),
        record=await context.services.records.put(document.text),
        paged=document.paged,
        local=local,
    )


async def stored_document(context: Context, source: Source) -> Document:
    """Load a document as the step first read it, whatever has happened to the file or the page since."""
    text: str = await context.services.records.get(source["record"])
    return Document(location=source["location"], title=source["title"], text=text, time=source["time"])


async def to_excerpts(
    context: Context, document: Document, source: Source, passages: Sequence[Passage]
) -> list[Excerpt]:
    tables = await asyncio.to_thread(context.services.sources.tables, document)
    return [
        Excerpt(
            source=source,
            heading=passage.heading,
            start=passage.start,
            text=passage.text,
            tables=[
                TablePart(start=table.start, end=table.end, header=table.header[:2000], rows=len(table.rows))
                for table in tables
                if table.start < passage.start + len(passage.text) and passage.start < table.end
            ],
            whole=len(passage.text) >= len(document.text.strip()),
        )
        for passage in passages
    ]


# What a reader may ask for after its first passages: the text around one, and a link's page.


async def text_around(context: Context, hit: Excerpt, read: Sequence[Excerpt]) -> list[Excerpt]:
    """Return the rest of a hit's section, page or table, and a passage to each side.

    Of a long one, only the nearest part is returned.
    """
    document = await stored_document(context, hit["source"])
    passages = context.services.sources.passages(document)
    at = max(number for number, each in enumerate(passages) if each.start <= hit["start"] or not number)
    first = last = at
    while first and passages[first - 1].heading == hit["heading"]:
        first -= 1
    while last + 1 < len(passages) and passages[last + 1].heading == hit["heading"]:
        last += 1
    seen = {each["start"] for each in read if each["source"]["record"] == hit["source"]["record"]}
    reach = range(max(first - 1, 0), min(last + 2, len(passages)))
    chosen, left = [], _AROUND_CHARS
    # What follows a hit is more often its sequel than what precedes it is its start.
    for number in sorted(reach, key=lambda n: n - at if n > at else 2.5 * (at - n)):
        if passages[number].start not in seen and left > 0:
            chosen.append(number)
            left -= len(passages[number].text)
    return await to_excerpts(context, document, hit["source"], [passages[n] for n in sorted(chosen)])


def links_to_offer(page: Document, focus: str, request: Json) -> list[Link]:
    """List a page's links to sites that the user gave. A model picks by number, so it builds no address."""
    sites, found = {_site(url) for url in request["urls"]}, {}
    for target, label in page.links.items():
        with suppress(ValueError):
            url = urljoin(page.location, target)
            if urlsplit(url).scheme in ("http", "https") and _site(url) in sites and url != page.location:
                found[url] = Link(url=url, label=label)
    wanted = stems(focus)
    return sorted(found.values(), key=lambda link: -len(wanted & stems(f"{link['label']} {link['url']}")))[
        :_MAX_LINKS
    ]


def _site(url: str) -> str:
    return urlsplit(url).netloc.lower().removeprefix("www.")


# The steps' tools. Each returns what it found, and a note for the report.


async def search_docs(state: StepState, context: Context) -> tuple[Evidence, str]:
    request = state["request"]
    sources, paths = context.services.sources, request["docs"]
    passages = await find(
        sources,
        paths,
        state["query"],
        request["passages"],
        leave_out=[request["out"]],  # An earlier run may have left its report there, and that is no evidence.
    )
    found: dict[Passage, Excerpt] = {}
    for place in dict.fromkeys(passage.location for passage in passages):
        document, own = await sources.document(paths, place), [p for p in passages if p.location == place]
        if not all(document.text.startswith(passage.text, passage.start) for passage in own):
            raise SourceError("a document changed while it was being read", passing=True)
        source = await store_source(context, document, paths, local=True)
        found |= dict(zip(own, await to_excerpts(context, document, source, own), strict=True))
    return {"excerpts": [found[passage] for passage in passages]}, "" if found else "the search found nothing"


async def read_document(state: StepState, context: Context) -> tuple[Evidence, str]:
    request = state["request"]
    sources, paths = context.services.sources, request["docs"]
    if (place := await resolve_document(sources, paths, state["query"])) == request["out"]:
        raise SourceError("refused: that is an earlier report, and no evidence")
    document = await sources.document(paths, place)
    if len(document.text) <= _READ_WHOLE_CHARS:
        passages = sources.passages(document)
    else:
        best = await sources.select(document, terms(state["step"]["description"]), 2 * request["passages"])
        passages = sorted(best, key=lambda passage: passage.start)
    source = await store_source(context, document, paths, local=True)
    return {"excerpts": await to_excerpts(context, document, source, passages)}, ""


async def fetch_url(state: StepState, context: Context) -> tuple[Evidence, str]:
    return await fetch_page(state["query"], state["step"]["description"], state, context)


async def web_search(state: StepState, context: Context) -> tuple[Evidence, str]:
    """Reads the first results that can be fetched. A snippet is the service's text, so it is not evidence."""
    if not terms(state["query"]):
        raise SourceError("refused: the query's words may have come from your documents")
    urls = await _results(state, context)
    pages: list[list[Excerpt]] = []
    errors: list[SourceError] = []
    while batch := urls[len(pages) + len(errors) :][: _PAGES - len(pages)]:
        fetches = (fetch_page(url, state["query"], state, context) for url in batch)
        for outcome in await asyncio.gather(*fetches, return_exceptions=True):
            if isinstance(outcome, SourceError):
                errors.append(outcome)
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                pages.append(outcome[0]["excerpts"])
    unread = "; ".join(map(str, errors[:_PAGES]))
    if errors and not pages:
        raise SourceError(f"no result could be read: {unread}", passing=any(e.passing for e in errors))
    share = -(-state["request"]["passages"] // max(len(pages), 1))
    best = [excerpt for each in pages for excerpt in each[:share]]
    return {"excerpts": best, "urls": urls}, unread if urls else "the search found nothing"


async def recall(state: StepState, context: Context) -> tuple[Evidence, str]:
    """What the steps before this one read and found."""
    earlier: Sequence[Evidence] = [
        await context.services.records.get(r["evidence"]) for r in state["earlier"]
    ]
    passages = {
        (excerpt["source"]["location"], excerpt["start"]): excerpt
        for evidence in earlier
        for excerpt in evidence.get("excerpts", ())
    }
    claims = {
        (claim["source"]["location"], claim["quote"], claim.get("computed")): claim
        for evidence in earlier
        for claim in evidence.get("claims", ())
    }
    recalled = Evidence(excerpts=list(passages.values()), claims=list(claims.values()))
    return recalled, "" if passages else "no earlier step gave it anything to work on"


async def fetch_page(url: str, focus: str, state: StepState, context: Context) -> tuple[Evidence, str]:
    request, sources = state["request"], context.services.sources
    found = await sources.fetch(url, Access(private=request["allow_private"], hosts=request["allow_hosts"]))
    wanted = f"{focus} {input.asked(request)}"
    passages = await sources.select(found, terms(wanted), request["passages"])
    source = await store_source(context, found, (), local=False)
    read = await to_excerpts(context, found, source, passages)
    links = links_to_offer(found, wanted, request)
    return {"excerpts": read, "links": links}, found.problem and f"{url}: {found.problem}"


async def _results(state: StepState, context: Context) -> list[str]:
    """Search the web. A lasting rate limit interrupts the run, as does an outage with no other source."""
    request = state["request"]
    try:
        return await context.services.sources.search_web(request["search"], state["query"], _RESULTS)
    except SourceError as error:
        last = state.get("attempts", 0) >= request["step_retries"] or (error.retry_after or 0) > MAX_WAIT
        needed = error.status == 429 or not (request["docs"] or request["urls"])
        if error.passing and last and needed:
            wait = f"{error.retry_after:g} seconds" if error.retry_after else "a minute"
            raise Broken(
                f"Step {state['step']['id']} cannot go on: {error}. Wait {wait}, then resume."
            ) from None
        raise
