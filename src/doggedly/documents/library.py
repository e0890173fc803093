"""`Library`, which puts the index, the embedder, the fetcher and the search services behind one object."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from doggedly.base.downloads import Log
from doggedly.base.text import digest
from doggedly.documents import embedder, index, web_search
from doggedly.documents.document import (
    Access,
    Document,
    Embedded,
    Entry,
    Indexed,
    NoEmbeddings,
    Passage,
    Table,
)
from doggedly.documents.extract import require_module
from doggedly.documents.passages import find_tables, split
from doggedly.documents.web import Fetcher

if TYPE_CHECKING:
    from doggedly.documents.document import Vectors

_WORTH_WAITING = 100_000
"""Characters. So many are embedded in about three seconds."""


class Library:
    """Searches and fetches sources. One bad source raises SourceError; what the user must mend, Broken."""

    def __init__(self, folder: Path, *, timeout: float, log: Log | None = None) -> None:
        self._log = log
        self._folder = folder
        self._fetcher = Fetcher(timeout=timeout)
        self._search = web_search.WebSearch(timeout=timeout)
        self._indexing = asyncio.Lock()
        self._fresh: set[Path] = set()
        self._model: embedder.Embedder | NoEmbeddings | None = None
        self._filling: dict[Path, asyncio.Task[None]] = {}
        self._cpu_lock = threading.Semaphore()  # Searches and the background take turns at one core.
        self._closing = threading.Event()

    def check(self, *, service: str | None, fetches: bool) -> None:
        """Raise DoggedlyError if a key, an address or an extra is missing. Nothing is sent."""
        if service:
            web_search.credentials(service)
        if service or fetches:
            require_module("protego", "Reading the web")

    async def index(self, paths: Sequence[str]) -> Indexed:
        """Bring the index of these files and folders up to date."""
        async with self._indexing:
            return await self._refresh(paths)

    async def search_docs(
        self, paths: Sequence[str], words: Sequence[str], limit: int, *, naming: Sequence[str] = ()
    ) -> list[Passage]:
        """Find the best passages for any of `words`. With `naming`, each must hold one of those phrases."""
        return await asyncio.to_thread(index.search, await self._ready(paths), words, naming, limit)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """Embed about the first 200 words of each text, as a row of unit length. Raises NoEmbeddings."""
        return await asyncio.to_thread((await self._embedder()).embed, texts)

    async def embed_docs(self, paths: Sequence[str], *, wait: bool = False) -> Embedded:
        """Embed the passages that have no vector. Raises NoEmbeddings.

        Unless they are few or `wait` is set, that goes on in the background until `close`.
        """
        model, file = await self._embedder(), await self._ready(paths)
        embedded = await asyncio.to_thread(index.embedding_progress, file, model)
        if embedded.done == embedded.passages:
            return embedded
        if file not in self._filling or self._filling[file].done():
            work = asyncio.to_thread(index.fill_vectors, file, model, self._closing, self._cpu_lock)
            self._filling[file] = asyncio.create_task(work)
        if not wait and embedded.chars_left > _WORTH_WAITING:
            return embedded
        await asyncio.shield(self._filling[file])
        return await asyncio.to_thread(index.embedding_progress, file, model)

    async def search_meaning(
        self, paths: Sequence[str], query: str, limit: int, *, include: Sequence[Passage] = ()
    ) -> list[Passage]:
        """Find the nearest passages by cosine, of `include` and those embedded. Raises NoEmbeddings.

        Raises NoEmbeddings.
        """
        model, file = await self._embedder(), await self._ready(paths)
        if file not in self._filling:
            await self.embed_docs(paths)

        def search_now() -> list[Passage]:
            with self._cpu_lock:
                return index.search_by_meaning(file, model, query, limit, include)

        return await asyncio.to_thread(search_now)

    async def document(self, paths: Sequence[str], location: str) -> Document:
        return await asyncio.to_thread(index.document, await self._ready(paths), location)

    async def catalog(self, paths: Sequence[str]) -> list[Entry]:
        """List every document that has been read, by location."""
        return await asyncio.to_thread(index.catalog, await self._ready(paths))

    def passages(self, document: Document) -> list[Passage]:
        """Split the whole document into passages, in order."""
        return list(split(document))

    def tables(self, document: Document) -> list[Table]:
        return find_tables(document)

    async def search_web(self, service: str, query: str, limit: int) -> list[str]:
        """Return the results' URLs. An empty list means nothing was found, never that we were blocked.

        An empty list means that nothing was found, never that we were blocked.
        """
        return await self._search.search(service, query, limit)

    async def fetch(self, url: str, access: Access) -> Document:
        return await self._fetcher.fetch(url, access)

    async def select(self, document: Document, words: Sequence[str], limit: int) -> list[Passage]:
        """Pick the document's best passages for `words`, filled up from its opening."""
        return await asyncio.to_thread(index.select, document, words, limit)

    async def close(self) -> None:
        """Stop embedding. The next run does the rest, and meets any fault that stopped this one."""
        self._closing.set()
        await asyncio.gather(*self._filling.values(), return_exceptions=True)

    async def _embedder(self) -> embedder.Embedder:
        """Load the embedding model once. A failure is kept too, so that one run tries one download."""
        if self._model is None:
            try:
                self._model = await asyncio.to_thread(embedder.load, self._log)
            except NoEmbeddings as error:
                self._model = error
        if isinstance(self._model, NoEmbeddings):
            raise self._model
        return self._model

    def _file(self, paths: Sequence[str]) -> Path:
        """Name the index of these paths. Each set has its own, so others do not skew its word statistics."""
        return self._folder / f"{digest([index.FORMAT, sorted(set(paths))])}.db"

    async def _ready(self, paths: Sequence[str]) -> Path:
        """Return the index's file, refreshed if need be: a run may resume on a machine that has none yet."""
        async with self._indexing:
            if self._file(paths) not in self._fresh or not self._file(paths).exists():
                await self._refresh(paths)
        return self._file(paths)

    async def _refresh(self, paths: Sequence[str]) -> Indexed:
        stop = threading.Event()
        try:
            indexed = await asyncio.to_thread(index.refresh, self._file(paths), paths, stop)
        finally:
            stop.set()  # A thread cannot be cancelled, only asked.
        self._fresh.add(self._file(paths))
        return indexed
