"""Finding passages in the user's documents: by words and by meaning, then along the names that turn up."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import PurePath

from doggedly.documents.document import NoEmbeddings, Passage
from doggedly.documents.library import Library
from doggedly.documents.quotes import has_words
from doggedly.documents.ranking import best_first, fuse, mentions, names, relative, same, stem, stems, terms

Key = tuple[str, int]

_POOL = 30
_SEEDS = 2
_EMBEDDED_AT_ONCE = 12
_MEANING_WEIGHT = 0.4
_UNRELATED = 0.2
"""The cosine up to which two texts have nothing to do with each other."""
_NAVIGATION_WEIGHT = 0.3


async def find(
    sources: Library,
    paths: Sequence[str],
    query: str,
    limit: int,
    *,
    leave_out: Collection[str] = (),
) -> list[Passage]:
    """Find the best passages for a query.

    What completes an answer often shares a name with the best hit, and little with the query.
    Without an embedding model it goes by words alone: `coverage` has the sentence that says so.
    """
    words = terms(query) or query.split()
    hits = await sources.search_docs(paths, words, max(_POOL, limit))
    near: list[Passage] = []
    with suppress(NoEmbeddings):
        near = await sources.search_meaning(paths, query, max(_POOL, limit), include=hits[:_EMBEDDED_AT_ONCE])
    passages = {_key(hit): hit for hit in [*near, *hits] if hit.location not in leave_out}
    direct = _fused(*([hit for hit in found if _key(hit) in passages] for found in (hits, near)))
    scores = {key: (direct[key] + 0.5 * _is_named(passages[key], query)) for key in direct}
    scores = {key: score * _navigation_weight(passages[key]) for key, score in scores.items()}
    seeds = [(key, scores[key]) for key in best_first(scores)[:_SEEDS]]
    for rank, (seed, weight) in enumerate(seeds):
        for lead, strength in await _leads(sources, paths, words, passages[seed]):
            key = _key(lead)
            passages.setdefault(key, lead)
            share = min(0.99, strength + 0.3 * direct.get(key, 0))  # A lead never outranks its seed.
            scores[key] = max(scores.get(key, 0), weight * 0.7**rank * share * _navigation_weight(lead))
    ranked = (passages[key] for key in best_first(scores))
    return _distinct((passage for passage in ranked if passage.location not in leave_out), limit)


async def coverage(sources: Library, paths: Sequence[str], *, wait: bool = False) -> str:
    """Starts the embedding, and says for the user what is searched by words alone, if anything is."""
    try:
        embedded = await sources.embed_docs(paths, wait=wait)
    except NoEmbeddings as error:
        return "" if error.chosen else f"The documents were searched by words alone, not by meaning. {error}"
    if embedded.done == embedded.passages:
        return ""
    return (
        f"All {embedded.passages:,} passages were searched by words, and {embedded.done:,} were ready "
        "for a search by meaning when the run began. Each run prepares more of them while it works."
    )


async def source_of(sources: Library, paths: Sequence[str], quote: str) -> Passage | None:
    """Find a passage that holds the quote, word for word."""
    holders = await sources.search_docs(paths, [], _POOL, naming=[quote])
    holders += await sources.search_docs(paths, terms(quote), _POOL)  # It may have an omission.
    return next((passage for passage in holders if has_words(passage.text, quote)), None)


def _fused(hits: Sequence[Passage], near: Sequence[Passage]) -> dict[Key, float]:
    by_words = relative({_key(hit): hit.score for hit in hits})
    # Cosines lie close together, so in a long list they count from the last one's.
    floor = max(_UNRELATED, near[-1].score if len(near) > _POOL * 2 / 3 else 0)
    by_meaning = relative({_key(hit): hit.score for hit in near}, floor=floor)
    return relative(fuse((1 - _MEANING_WEIGHT, by_words), (_MEANING_WEIGHT, by_meaning)))


def _navigation_weight(passage: Passage) -> float:
    return _NAVIGATION_WEIGHT if passage.navigation else 1


async def _leads(
    sources: Library, paths: Sequence[str], words: list[str], seed: Passage
) -> list[tuple[Passage, float]]:
    """Score passages that share a name with the seed. Strong ones are about it, or complete the query."""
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


def _key(passage: Passage) -> Key:
    return passage.location, passage.start


def _distinct(passages: Iterable[Passage], limit: int) -> list[Passage]:
    """Take the first passages that differ. Folders often hold one text twice, as a page and its source."""
    kept: list[tuple[Passage, set[str]]] = []
    for passage in passages:
        words = stems(passage.text)
        if not any(same(words, other) for _, other in kept):
            kept.append((passage, words))
        if len(kept) == limit:
            break
    return [passage for passage, _ in kept]


def short_path(location: str, paths: Sequence[str]) -> str:
    """Shorten a path to start below the common folder of `paths`, so 2023/a.md and 2024/a.md still differ."""
    if not paths or not os.path.isabs(location):
        return location
    root, path = os.path.commonpath(paths), PurePath(location)
    if location == root:
        return path.name
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else location
