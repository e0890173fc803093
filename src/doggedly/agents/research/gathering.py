"""The tools that bring a step its passages."""

import asyncio
import hashlib
from collections.abc import Sequence

from doggedly.agents.research.state import Evidence, Excerpt, Source, StepState
from doggedly.core.context import Context
from doggedly.core.ports.sources import Access, Document, Passage, SourceError
from doggedly.retrieval.documents import find
from doggedly.retrieval.words import terms

_RESULTS = 8
_PAGES = 3


async def search_docs(state: StepState, context: Context) -> tuple[Evidence, str]:
    """Like every tool here, returns what it found and a note for the report."""
    request = state["request"]
    sources, paths = context.services.sources, request["docs"]
    # An earlier run may have left its report among the documents, and that is no evidence.
    passages = await find(
        sources, paths, state["query"], request["passages"], leave_out=[request["out"]], by_meaning=False
    )
    documents = {place: await sources.document(paths, place) for place in {p.location for p in passages}}
    if not all(documents[p.location].text.startswith(p.text, p.start) for p in passages):
        raise SourceError("a document changed while it was being read", passing=True)
    kept = {place: await _keep(document, context, local=True) for place, document in documents.items()}
    excerpts = [_excerpt(passage, kept[passage.location]) for passage in passages]
    return {"excerpts": excerpts}, "" if excerpts else "the search found nothing"


async def fetch_url(state: StepState, context: Context) -> tuple[Evidence, str]:
    excerpts, problem = await _page(state["query"], state["step"]["description"], state, context)
    return {"excerpts": excerpts}, problem


async def web_search(state: StepState, context: Context) -> tuple[Evidence, str]:
    """Reads the first results that can be fetched. A snippet is the service's text, so it is not evidence."""
    if not terms(state["query"]):
        raise SourceError("refused: the query's words may have come from your documents")
    urls = await context.services.sources.search_web(state["request"]["search"], state["query"], _RESULTS)
    pages: list[list[Excerpt]] = []
    errors: list[SourceError] = []
    while batch := urls[len(pages) + len(errors) :][: _PAGES - len(pages)]:
        fetches = (_page(url, state["query"], state, context) for url in batch)
        for outcome in await asyncio.gather(*fetches, return_exceptions=True):
            if isinstance(outcome, SourceError):
                errors.append(outcome)
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                pages.append(outcome[0])
    unread = "; ".join(map(str, errors[:_PAGES]))
    if errors and not pages:
        raise SourceError(f"no result could be read: {unread}", passing=any(e.passing for e in errors))
    share = -(-state["request"]["passages"] // max(len(pages), 1))
    excerpts = [excerpt for page in pages for excerpt in page[:share]]
    return {"excerpts": excerpts, "urls": urls}, unread if urls else "the search found nothing"


async def recall(state: StepState, context: Context) -> tuple[Evidence, str]:
    """What the steps before this one read and found."""
    earlier: Sequence[Evidence] = [
        await context.services.records.get(r["evidence"]) for r in state["earlier"]
    ]
    excerpts = {
        (excerpt["source"]["location"], excerpt["start"]): excerpt
        for evidence in earlier
        for excerpt in evidence.get("excerpts", ())
    }
    claims = {
        (claim["source"]["location"], claim["quote"]): claim
        for evidence in earlier
        for claim in evidence.get("claims", ())
    }
    recalled = Evidence(excerpts=list(excerpts.values()), claims=list(claims.values()))
    return recalled, "" if excerpts else "no earlier step gave it anything to work on"


async def _page(url: str, focus: str, state: StepState, context: Context) -> tuple[list[Excerpt], str]:
    request, sources = state["request"], context.services.sources
    page = await sources.fetch(url, Access(private=request["allow_private"], hosts=request["allow_hosts"]))
    passages = await sources.select(page, terms(f"{focus} {request['question']}"), request["passages"])
    source = await _keep(page, context, local=False)
    return [_excerpt(passage, source) for passage in passages], page.problem and f"{url}: {page.problem}"


async def _keep(document: Document, context: Context, *, local: bool) -> Source:
    return Source(
        location=document.location,
        title=document.title,
        time=document.time,
        sha256=hashlib.sha256(document.text.encode()).hexdigest(),
        record=await context.services.records.put(document.text),
        paged=document.paged,
        local=local,
    )


def _excerpt(passage: Passage, source: Source) -> Excerpt:
    return Excerpt(source=source, heading=passage.heading, start=passage.start, text=passage.text)
