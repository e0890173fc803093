"""The passages' embeddings, kept in the document index and filled in a few at a time."""

import heapq
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

from doggedly.core.ports.sources import Embedded, Passage
from doggedly.sources import index
from doggedly.sources.embedder import Embedder

_BATCH = 8
_SCAN = 4096
_MISSING = """
SELECT id, key, title, heading, context, text FROM passages
WHERE id > :after AND NOT navigation AND key NOT IN (SELECT key FROM vectors WHERE model = :model)
ORDER BY id LIMIT :limit
"""
_COUNT = """
SELECT count(*), count(vectors.key), total(length(text) * (vectors.key IS NULL))
FROM passages LEFT JOIN vectors ON vectors.key = passages.key AND model = ? WHERE NOT navigation
"""


def progress(file: Path, embedder: Embedder) -> Embedded:
    with index.connect(file) as db:
        passages, done, chars = db.execute(_COUNT, [embedder.name]).fetchone()
    return Embedded(passages=passages, done=done, chars_left=int(chars))


def fill(file: Path, embedder: Embedder, stop: threading.Event, turn: threading.Semaphore) -> None:
    """Embeds every passage that has no vector yet. `turn` is given up after each batch, for a search."""
    after = 0
    with index.connect(file) as db:
        while not stop.wait(0.001):
            with turn:
                batch = {"after": after, "model": embedder.name, "limit": _BATCH}
                if not (rows := db.execute(_MISSING, batch).fetchall()):
                    return
                _add(db, embedder, {key: index.wording(*parts) for _, key, *parts in rows})
                after = rows[-1][0]


def search(
    file: Path, embedder: Embedder, query: str, limit: int, include: Sequence[Passage]
) -> list[Passage]:
    """The nearest of the passages that have vectors. Those in `include` are given theirs first."""
    import numpy

    texts = (index.wording(p.title, p.heading, p.context, p.text) for p in include if not p.navigation)
    wanted, target = {index.key_of(text): text for text in texts}, embedder.embed([query])[0]
    best: list[tuple[float, int]] = []
    with index.connect(file) as db:
        held = "SELECT 1 FROM vectors WHERE model = ? AND key = ?"
        new = {k: text for k, text in wanted.items() if not db.execute(held, [embedder.name, k]).fetchone()}
        _add(db, embedder, new)
        stored = db.execute("SELECT key, vector FROM vectors WHERE model = ?", [embedder.name])
        while rows := stored.fetchmany(_SCAN):
            keys, blobs = zip(*rows, strict=True)
            matrix = numpy.frombuffer(b"".join(blobs), numpy.float32).reshape(len(keys), -1)
            # Not `@`, which would start a thread on every core.
            scores = numpy.einsum("ij,j->i", matrix, target).tolist()
            best = heapq.nlargest(limit, [*best, *zip(scores, keys, strict=True)])
        return [passage for score, key in best for passage in index.with_key(db, key, score)][:limit]


def _add(db: sqlite3.Connection, embedder: Embedder, texts: dict[int, str]) -> None:
    for key, vector in zip(texts, embedder.embed(list(texts.values())), strict=True):
        db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", [embedder.name, key, vector.tobytes()])
