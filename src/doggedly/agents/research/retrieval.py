"""Finding passages in the user's documents: one search, then a second along the names that it turns up."""

from collections.abc import Iterable, Sequence

from doggedly.agents.research.words import mentions, names, same, stem, stems, terms
from doggedly.core.ports.sources import Passage, Sources

_POOL = 30
_SEEDS = 2


async def find(
    sources: Sources, paths: Sequence[str], query: str, limit: int, *, leave_out: str | None = None
) -> list[Passage]:
    """What completes an answer often shares a name with the best hit, and little with the query."""
    words = terms(query) or query.split()
    hits = await sources.search_docs(paths, words, max(_POOL, limit))
    passages = {_key(hit): hit for hit in hits}
    direct = {_key(hit): hit.score / hits[0].score for hit in hits}
    scores = {_key(hit): direct[_key(hit)] + 0.5 * _is_named(hit, query) for hit in hits}
    seeds = sorted(scores.items(), key=lambda item: -item[1])[:_SEEDS]
    for rank, (seed, weight) in enumerate(seeds):
        for lead, strength in await _leads(sources, paths, words, passages[seed]):
            key = _key(lead)
            passages.setdefault(key, lead)
            share = min(0.99, strength + 0.3 * direct.get(key, 0))  # A lead never outranks its seed.
            scores[key] = max(scores.get(key, 0), weight * 0.7**rank * share)
    ranked = (passages[key] for key in sorted(scores, key=lambda key: -scores[key]))
    return _distinct((passage for passage in ranked if passage.location != leave_out), limit)


async def _leads(
    sources: Sources, paths: Sequence[str], words: list[str], seed: Passage
) -> list[tuple[Passage, float]]:
    """Passages that share a name with the seed. Strong ones are about it, or hold the rest of the query."""
    asked, covered = set(map(stem, words)), stems(f"{seed.title} {seed.text}")
    new = [name for name in names(f"{seed.title}. {seed.text}") if not stems(name) <= asked]
    if not new:
        return []
    rest = [word for word in words if stem(word) not in covered]
    named = await sources.search_docs(paths, [], _POOL, naming=new)
    fitting = await sources.search_docs(paths, rest, _POOL, naming=new) if rest else []
    fit = {_key(passage): passage.score / fitting[0].score for passage in fitting}
    return [
        (lead, 0.2 + 0.5 * _is_about(lead, seed) + 0.5 * fit.get(_key(lead), 0))
        for lead in [*named, *fitting]
        if _key(lead) != _key(seed)
    ]


def _is_named(hit: Passage, query: str) -> bool:
    return mentions(query, hit.title) or mentions(query, hit.heading)


def _is_about(lead: Passage, seed: Passage) -> bool:
    return _subject(lead) != _subject(seed) and mentions(seed.text, _subject(lead))


def _subject(passage: Passage) -> str:
    return passage.heading or passage.title


def _key(passage: Passage) -> tuple[str, int]:
    return passage.location, passage.start


def _distinct(passages: Iterable[Passage], limit: int) -> list[Passage]:
    """Folders often hold one text twice, as a page and its source."""
    kept: list[tuple[Passage, set[str]]] = []
    for passage in passages:
        words = stems(passage.text)
        if not any(same(words, other) for _, other in kept):
            kept.append((passage, words))
        if len(kept) == limit:
            break
    return [passage for passage, _ in kept]
