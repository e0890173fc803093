"""Words, names and sentences, and ranking passages, routes or files by them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from doggedly.documents.document import Vectors

K = TypeVar("K", bound=Hashable)

_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a about after all also an and any are as at be been before being between both but by can could
        did do does for from had has have he her him his how i if in into is it its many may me much my of
        on one or other our s she should so some such t than that the their them then there these they this
        those to us was we were what when where which while who whom whose why will with would you your""",
    )
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
# Scripts without spaces are taken two characters at a time. So is Korean, whose endings join the word.
_ALONE = rf"(?<![{_UNSPACED}])[{_UNSPACED}](?![{_UNSPACED}])"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|({_ALONE}|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+)")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ions?|ies|ied|ers?|ors?|ed|es|ly|[sey])$")
_TOKEN = re.compile(r"\w+(?:[-.'’&]\w+)*|\S")
_IDENTIFIER = re.compile(r"[a-z]\w+[_.][a-z]\w+")
_JOINERS = ("of", "the", "de", "la", "van", "von")
_SENTENCE_END = re.compile(
    r"""(?<=[.!?])["'”’)]*\s+(?=["'“‘(]*[^\W\da-z])|(?<=[。！？])|\n\s*\n|\n(?=\s*[-*•|#] )"""
)
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Inc|Co|Ltd|Fig|vs|e\.g|i\.e)\.\s$")


def best_first(scores: Mapping[K, float]) -> list[K]:
    """Sort keys by falling score. Ties keep their order."""
    return sorted(scores, key=lambda key: -scores[key])


def relative(scores: Mapping[K, float], *, floor: float = 0.0) -> dict[K, float]:
    """Scale scores so that the best is 1 and `floor` is 0. What is not above the floor is left out."""
    span = max(scores.values(), default=floor) - floor
    return {key: (score - floor) / span for key, score in scores.items() if score > floor}


def fuse(*weighted: tuple[float, Mapping[K, float]]) -> dict[K, float]:
    """Add up several weighted scorings on one scale. A key that one of them lacks gets 0 from it.

    Unlike a fusion of ranks, it remembers how far ahead a result was.
    """
    fused: dict[K, float] = {}
    for weight, scores in weighted:
        for key, score in scores.items():
            fused[key] = fused.get(key, 0.0) + weight * score
    return fused


def centroid(rows: Vectors) -> Vectors:
    """Return the unit vector in the middle of some others."""
    total = rows.sum(axis=0)
    unit: Vectors = total / (float((total * total).sum()) ** 0.5 or 1.0)
    return unit


def terms(text: str) -> list[str]:
    """List the words worth searching for, each once."""
    found = (pair or word for pair, word in _WORD.findall(unicodedata.normalize("NFC", text).lower()))
    return list(dict.fromkeys(word for word in found if word not in _COMMON))


def stem(word: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    return _ENDING.sub("", plain)


def stems(text: str) -> set[str]:
    return set(map(stem, terms(text)))


def names(text: str) -> list[str]:
    """List the runs of capitalised words, and identifiers such as `max_wal_size`."""
    runs: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        if token[0].isupper() or (runs[-1] and (token in _JOINERS or token.isdigit())):
            runs[-1].append(re.sub("['’]s$", "", token))
        elif _IDENTIFIER.match(token):
            runs += [[token], []]
        elif runs[-1]:
            runs.append([])
    for run in runs:
        while run and run[0].lower() in _COMMON:
            del run[0]
        while run and run[-1] in _JOINERS:
            del run[-1]
    return list(dict.fromkeys(" ".join(run) for run in runs if run))


def sentences(text: str) -> list[str]:
    """Split text into sentences, each word for word but for whitespace. Headings lose their marks."""
    found, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text, max(start, end.start() - 6), end.end()):
            found.append(text[start : end.end()])
            start = end.end()
    lines = (" ".join(sentence.split()) for sentence in [*found, text[start:]])
    return [re.sub(r"^(#+|[-*•]) ", "", line) for line in lines if line]


def mentions(text: str, subject: str) -> bool:
    """Tell whether the text names a title or a heading, leaving aside what that has in brackets."""
    name = subject.partition("(")[0].strip().lower()
    return len(name) > 2 and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text.lower()))


def same(one: set[str], other: set[str]) -> bool:
    """Tell whether two sets of stems are one text. Copies that differ in a figure or a "not" are two."""
    telling = any(word.isdigit() or word in ("no", "not", stem("never")) for word in one ^ other)
    return not telling and len(one & other) > 0.85 * len(one | other)
