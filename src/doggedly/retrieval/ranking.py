"""Ranking that does not care what is ranked: passages, routes or files."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from doggedly.core.ports.sources import Vectors

K = TypeVar("K", bound=Hashable)


def best_first(scores: Mapping[K, float]) -> list[K]:
    """Ties keep their order."""
    return sorted(scores, key=lambda key: -scores[key])


def relative(scores: Mapping[K, float], *, floor: float = 0.0) -> dict[K, float]:
    """Scaled so that the best is 1 and `floor` is 0. What is not above the floor is left out."""
    span = max(scores.values(), default=floor) - floor
    return {key: (score - floor) / span for key, score in scores.items() if score > floor}


def fuse(*weighted: tuple[float, Mapping[K, float]]) -> dict[K, float]:
    """The weighted sum of several scorings on one scale. A key that one of them lacks gets 0 from it.

    Unlike a fusion of ranks, it remembers how far ahead a result was.
    """
    fused: dict[K, float] = {}
    for weight, scores in weighted:
        for key, score in scores.items():
            fused[key] = fused.get(key, 0.0) + weight * score
    return fused


def similarities(vector: Vectors, rows: Vectors) -> list[float]:
    """The cosine of a unit vector with each of some others."""
    return [float(score) for score in (rows * vector).sum(axis=1)]


def centroid(rows: Vectors, weights: Sequence[float] | None = None) -> Vectors:
    """The unit vector in the middle of some others."""
    total = (rows if weights is None else (rows.T * weights).T).sum(axis=0)
    unit: Vectors = total / (float((total * total).sum()) ** 0.5 or 1.0)
    return unit
