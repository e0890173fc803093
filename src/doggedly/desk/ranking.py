"""Ranking routes by the words that a ticket shares with their examples."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

Vector = dict[str, float]

_WORD = re.compile(r"[^\W_]+")
_READ_CHARS = 4000
_COMPARED = 20
# Pieces of words forgive spelling and inflection, and serve scripts without spaces.
_WEIGHTS = (0.85, 0.4, 0.35)  # pieces, words, pairs of words
# A route's name and description say what its examples have in common.
_TITLE_WEIGHT = 1.5
# Below 1, so that a word in every example does not drown the words that are in one.
_DAMPING = 0.6


class Match(NamedTuple):
    route: str
    score: float
    """Orders the routes of one desk."""
    similarity: float
    """From 0 to 1, on any desk."""


class Ranking:
    """Ranks routes by one TF-IDF centroid each. A feature is rare when few routes have it."""

    def __init__(self, routes: Mapping[str, tuple[str, Sequence[str]]]) -> None:
        """Each route has a title and examples."""
        self._names = list(routes)
        texts = [[_features(text) for text in (title, *examples)] for title, examples in routes.values()]
        spread = Counter(f for route in texts for f in {f for text in route for kind in text for f in kind})
        self._rarest = math.log(1 + len(routes)) + 1
        self._rarity = {feature: self._rarest - math.log(1 + count) for feature, count in spread.items()}
        self._index: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for number, route in enumerate(texts):
            for feature, weight in self._centroid(route).items():
                self._index[feature].append((number, weight))

    def rank(self, ticket: str) -> list[Match]:
        """Rank every route, best first. Words that no route has lower every score."""
        scores = [0.0] * len(self._names)
        for feature, weight in self._vector(_features(ticket)).items():
            for number, other in self._index.get(feature, ()):
                scores[number] += weight * other
        return sorted(map(Match, self._names, scores, scores), key=lambda match: -match.score)

    def nearest(self, ticket: str, examples: Sequence[str]) -> str:
        wanted = self._vector(_features(ticket))

        def likeness(example: str) -> float:
            return sum(weight * wanted.get(f, 0) for f, weight in self._vector(_features(example)).items())

        return max(examples[:_COMPARED], key=likeness)

    def _centroid(self, texts: Sequence[list[Counter[str]]]) -> Vector:
        total: Vector = defaultdict(float)
        for number, text in enumerate(texts):
            for feature, weight in self._vector(text).items():
                total[feature] += weight * (1 if number else _TITLE_WEIGHT)
        return _scaled({feature: weight**_DAMPING for feature, weight in total.items()}, 1)

    def _vector(self, features: list[Counter[str]]) -> Vector:
        vector: Vector = {}
        for counts, length in zip(features, _WEIGHTS, strict=True):
            raw = {f: (1 + math.log(n)) * self._rarity.get(f, self._rarest) for f, n in counts.items()}
            vector |= _scaled(raw, length)
        return _scaled(vector, 1)


def _features(text: str) -> list[Counter[str]]:
    words = _WORD.findall(unicodedata.normalize("NFKC", text[:_READ_CHARS]).casefold())
    padded = [f" {word} " for word in words]
    return [
        Counter(word[at : at + n] for word in padded for n in (3, 4) for at in range(len(word) - n + 1)),
        Counter(f"={word}" for word in words),
        Counter(f"{first}+{second}" for first, second in pairwise(words)),
    ]


def _scaled(vector: Vector, length: float) -> Vector:
    norm = math.hypot(*vector.values())
    return {feature: weight * length / norm for feature, weight in vector.items()}
