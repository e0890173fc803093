"""What a reader may ask for after its first passages: the text around one, and a link's page."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from doggedly.agents.research import excerpts
from doggedly.agents.research.state import Excerpt, Link
from doggedly.core.context import Context
from doggedly.core.ports.sources import Document
from doggedly.core.run import Json
from doggedly.retrieval.words import stems

MAX_ROUNDS = 3
MAX_REQUESTS = 4
"""Of passages to read on from, and of links to follow, in one round."""

_CHARS = 12_000
_LINKS = 80


async def around(context: Context, hit: Excerpt, read: Sequence[Excerpt]) -> list[Excerpt]:
    """The rest of its section, page or table, and a passage to each side. Of a long one, the nearest part."""
    document = await excerpts.stored_document(context, hit["source"])
    passages = context.services.sources.passages(document)
    at = max(number for number, each in enumerate(passages) if each.start <= hit["start"] or not number)
    first = last = at
    while first and passages[first - 1].heading == hit["heading"]:
        first -= 1
    while last + 1 < len(passages) and passages[last + 1].heading == hit["heading"]:
        last += 1
    seen = {each["start"] for each in read if each["source"]["record"] == hit["source"]["record"]}
    reach = range(max(first - 1, 0), min(last + 2, len(passages)))
    chosen, left = [], _CHARS
    # What follows a hit is more often its sequel than what precedes it is its start.
    for number in sorted(reach, key=lambda n: n - at if n > at else 2.5 * (at - n)):
        if passages[number].start not in seen and left > 0:
            chosen.append(number)
            left -= len(passages[number].text)
    return await excerpts.cut(context, document, hit["source"], [passages[n] for n in sorted(chosen)])


def links(page: Document, focus: str, request: Json) -> list[Link]:
    """Those that stay on a site that the user gave. A model picks one by number, and so builds no address."""
    sites, found = {_site(url) for url in request["urls"]}, {}
    for target, label in page.links.items():
        with suppress(ValueError):
            url = urljoin(page.location, target)
            if urlsplit(url).scheme in ("http", "https") and _site(url) in sites and url != page.location:
                found[url] = Link(url=url, label=label)
    wanted = stems(focus)
    return sorted(found.values(), key=lambda link: -len(wanted & stems(f"{link['label']} {link['url']}")))[
        :_LINKS
    ]


def _site(url: str) -> str:
    return urlsplit(url).netloc.lower().removeprefix("www.")
