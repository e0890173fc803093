"""Ranking routes by what a ticket means, with its words as a second opinion."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy

from doggedly.base.text import digest
from doggedly.desk.ranking import Match
from doggedly.documents.ranking import centroid, fuse
from doggedly.runtime.context import Context

if TYPE_CHECKING:
    from doggedly.documents.document import Vectors

_NEAREST = 0.3
"""The share of a route's nearest example in its score. The rest is the middle of all its examples."""
_WORDS = 0.2
_WORDS_IN_SIMILARITY = 0.25
_SHRINKAGE = 0.8
"""How far the spread of the examples is distrusted: there are far fewer of them than dimensions."""


class MeaningRanking:
    """Ranks routes by embeddings, in a space that plays down what varies within a route, such as phrasing.

    That space differs from desk to desk, so `similarity` is taken in the model's own.
    """

    def __init__(self, vectors: Mapping[str, Vectors]) -> None:
        """Each route has the vectors of its title and its examples."""
        self._names = list(vectors)
        spread = numpy.concatenate([rows - rows.mean(axis=0) for rows in vectors.values()])
        covariance = spread.T @ spread
        covariance *= (1 - _SHRINKAGE) * len(covariance) / (numpy.trace(covariance) or 1)
        sizes, directions = numpy.linalg.eigh(covariance + _SHRINKAGE * numpy.eye(len(covariance)))
        self._whitening = (directions / numpy.sqrt(sizes)).astype(numpy.float32)
        self._middle = numpy.concatenate(list(vectors.values())).mean(axis=0)
        self._plain = _Space(list(vectors.values()))
        self._whitened = _Space([self._whiten(rows) for rows in vectors.values()])

    def rank(self, vector: Vectors, by_words: Sequence[Match]) -> list[Match]:
        words = {match.route: match.score for match in by_words}
        whitened = dict(zip(self._names, self._whitened.scores(self._whiten(vector[None])[0]), strict=True))
        plain = dict(zip(self._names, self._plain.scores(vector), strict=True))
        scores = fuse((1 - _WORDS, whitened), (_WORDS, words))
        similarities = fuse((1 - _WORDS_IN_SIMILARITY, plain), (_WORDS_IN_SIMILARITY, words))
        matches = (Match(name, scores[name], max(similarities[name], 0)) for name in self._names)
        return sorted(matches, key=lambda match: -match.score)

    def _whiten(self, rows: Vectors) -> Vectors:
        # Not `@`, which would start a thread on every core for each ticket.
        moved = numpy.einsum("ij,jk->ik", rows - self._middle, self._whitening)
        unit: Vectors = moved / numpy.maximum(numpy.linalg.norm(moved, axis=1, keepdims=True), 1e-9)
        return unit


class _Space:
    def __init__(self, routes: Sequence[Vectors]) -> None:
        self._examples = numpy.concatenate(routes)
        self._starts = [0, *accumulate(map(len, routes))][:-1]
        self._centroids = numpy.array([centroid(rows) for rows in routes])

    def scores(self, vector: Vectors) -> list[float]:
        nearest = numpy.maximum.reduceat(numpy.einsum("ij,j->i", self._examples, vector), self._starts)
        middle = numpy.einsum("ij,j->i", self._centroids, vector)
        return list(map(float, _NEAREST * nearest + (1 - _NEAREST) * middle))


async def open_ranking(context: Context, texts: Mapping[str, Sequence[str]]) -> MeaningRanking:
    """Build the ranking. A desk's examples are embedded once and kept for later runs. Raises NoEmbeddings."""
    sources, records = context.services.sources, context.services.records
    every = [text for route in texts.values() for text in route]
    model = (await sources.embed(["This vector tells one model from another."]))[0]
    name = f"triage:vectors:{digest([every, model.tolist()])}"
    if kept := await records.recall(name):
        rows = numpy.frombuffer(base64.b64decode(kept), numpy.float32).reshape(len(every), -1)
    else:
        rows = await sources.embed(every)
        await records.remember(name, base64.b64encode(rows.tobytes()).decode())
    spans = pairwise([0, *accumulate(map(len, texts.values()))])
    return MeaningRanking({route: rows[start:end] for route, (start, end) in zip(texts, spans, strict=True)})
