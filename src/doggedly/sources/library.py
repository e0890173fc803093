"""The Sources port, put together from the index, the fetcher and the search services."""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path

from doggedly.core.ports.sources import Access, Document, Indexed, Passage
from doggedly.core.text import digest
from doggedly.sources import index, search
from doggedly.sources.extract import require
from doggedly.sources.fetch import Fetcher


class Library:
    def __init__(self, folder: Path, *, timeout: float) -> None:
        self._folder = folder
        self._fetcher = Fetcher(timeout=timeout)
        self._search = search.WebSearch(timeout=timeout)
        self._indexing = asyncio.Lock()
        self._fresh: set[Path] = set()

    def check(self, *, service: str | None, fetches: bool) -> None:
        if service:
            search.credentials(service)
        if service or fetches:
            require("protego", "Reading the web")

    async def index(self, paths: Sequence[str]) -> Indexed:
        async with self._indexing:
            return await self._refresh(paths)

    async def search_docs(
        self, paths: Sequence[str], words: Sequence[str], limit: int, *, naming: Sequence[str] = ()
    ) -> list[Passage]:
        return await asyncio.to_thread(index.search, await self._ready(paths), words, naming, limit)

    async def document(self, paths: Sequence[str], location: str) -> Document:
        return await asyncio.to_thread(index.document, await self._ready(paths), location)

    async def search_web(self, service: str, query: str, limit: int) -> list[str]:
        return await self._search.search(service, query, limit)

    async def fetch(self, url: str, access: Access) -> Document:
        return await self._fetcher.fetch(url, access)

    async def select(self, document: Document, words: Sequence[str], limit: int) -> list[Passage]:
        return await asyncio.to_thread(index.select, document, words, limit)

    async def close(self) -> None:
        """No connection outlives the call that opened it."""

    def _file(self, paths: Sequence[str]) -> Path:
        """One index a set of paths, so that other collections do not skew its word statistics."""
        return self._folder / f"{digest([index.FORMAT, sorted(set(paths))])}.db"

    async def _ready(self, paths: Sequence[str]) -> Path:
        """A run may resume on a machine that has no index yet."""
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
