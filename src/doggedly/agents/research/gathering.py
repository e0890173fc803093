"""The tools that bring a step its passages."""

import asyncio
from collections.abc import Sequence

from doggedly.agents.research import catalog, excerpts, reading_on, turns
from doggedly.agents.research.state import Evidence, Excerpt, StepState
from doggedly.core.context import Context
from doggedly.core.errors import Broken
from doggedly.core.ports.sources import Access, Passage, SourceError
from doggedly.retrieval.documents import find
from doggedly.retrieval.words import terms

MAX_WAIT = 120
_RESULTS = 8
_PAGES = 3
_WHOLE = 24_000
"""Characters. A document up to this long is read from start to end."""


async def search_docs(state: StepState, context: Context) -> tuple[Evidence, str]:
    """Like every tool here, returns what it found and a note for the report."""
    request = state["request"]
    sources, paths = context.services.sources, request["docs"]
    passages = await find(
        sources,
        paths,
        state["query"],
        request["passages"],
        leave_out=[request["out"]],  # An earlier run may have left its report there, and that is no evidence.
        by_meaning=turns.is_current(request),
    )
    found: dict[Passage, Excerpt] = {}
    for place in dict.fromkeys(passage.location for passage in passages):
        document, own = await sources.document(paths, place), [p for p in passages if p.location == place]
        if not all(document.text.startswith(passage.text, passage.start) for passage in own):
            raise SourceError("a document changed while it was being read", passing=True)
        source = await excerpts.keep(context, document, paths, local=True)
        found |= dict(zip(own, await excerpts.cut(context, document, source, own), strict=True))
    return {"excerpts": [found[passage] for passage in passages]}, "" if found else "the search found nothing"


async def read_document(state: StepState, context: Context) -> tuple[Evidence, str]:
    request = state["request"]
    sources, paths = context.services.sources, request["docs"]
    if (place := await catalog.resolve(sources, paths, state["query"])) == request["out"]:
        raise SourceError("refused: that is an earlier report, and no evidence")
    document = await sources.document(paths, place)
    if len(document.text) <= _WHOLE:
        passages = sources.passages(document)
    else:
        best = await sources.select(document, terms(state["step"]["description"]), 2 * request["passages"])
        passages = sorted(best, key=lambda passage: passage.start)
    source = await excerpts.keep(context, document, paths, local=True)
    return {"excerpts": await excerpts.cut(context, document, source, passages)}, ""


async def fetch_url(state: StepState, context: Context) -> tuple[Evidence, str]:
    return await page(state["query"], state["step"]["description"], state, context)


async def web_search(state: StepState, context: Context) -> tuple[Evidence, str]:
    """Reads the first results that can be fetched. A snippet is the service's text, so it is not evidence."""
    if not terms(state["query"]):
        raise SourceError("refused: the query's words may have come from your documents")
    urls = await _results(state, context)
    pages: list[list[Excerpt]] = []
    errors: list[SourceError] = []
    while batch := urls[len(pages) + len(errors) :][: _PAGES - len(pages)]:
        fetches = (page(url, state["query"], state, context) for url in batch)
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


async def page(url: str, focus: str, state: StepState, context: Context) -> tuple[Evidence, str]:
    request, sources = state["request"], context.services.sources
    found = await sources.fetch(url, Access(private=request["allow_private"], hosts=request["allow_hosts"]))
    wanted = f"{focus} {turns.asked(request)}"
    passages = await sources.select(found, terms(wanted), request["passages"])
    source = await excerpts.keep(context, found, (), local=False)
    read = await excerpts.cut(context, found, source, passages)
    links = reading_on.links(found, wanted, request)
    return {"excerpts": read, "links": links}, found.problem and f"{url}: {found.problem}"


async def _results(state: StepState, context: Context) -> list[str]:
    """A lasting rate limit interrupts the run, and so does an outage if there is no other source."""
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
