"""Keeping what a step reads: each document's whole text, and the passages of it that a model is shown."""

import asyncio
import hashlib
from collections.abc import Sequence

from doggedly.agents.research.state import Excerpt, Source, TablePart
from doggedly.core.context import Context
from doggedly.core.ports.sources import Document, Passage
from doggedly.retrieval.labels import short_path


async def keep(context: Context, document: Document, paths: Sequence[str], *, local: bool) -> Source:
    return Source(
        location=document.location,
        name=short_path(document.location, paths),
        title=document.title,
        time=document.time,
        sha256=hashlib.sha256(document.text.encode()).hexdigest(),
        record=await context.services.records.put(document.text),
        paged=document.paged,
        local=local,
    )


async def stored_document(context: Context, source: Source) -> Document:
    """As the step first read it, whatever has happened to the file or the page since."""
    text: str = await context.services.records.get(source["record"])
    return Document(location=source["location"], title=source["title"], text=text, time=source["time"])


async def cut(
    context: Context, document: Document, source: Source, passages: Sequence[Passage]
) -> list[Excerpt]:
    tables = await asyncio.to_thread(context.services.sources.tables, document)
    return [
        Excerpt(
            source=source,
            heading=passage.heading,
            start=passage.start,
            text=passage.text,
            tables=[
                TablePart(start=table.start, end=table.end, header=table.header[:2000], rows=len(table.rows))
                for table in tables
                if table.start < passage.start + len(passage.text) and passage.start < table.end
            ],
            whole=len(passage.text) >= len(document.text.strip()),
        )
        for passage in passages
    ]
