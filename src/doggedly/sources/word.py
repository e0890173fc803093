"""The text of a Word document, tables included."""

import io
from collections.abc import Iterator

import docx
from docx.blkcntnr import BlockItemContainer
from docx.document import Document
from docx.table import Table


def read_docx(data: bytes) -> tuple[str, str]:
    """The title and the text."""
    document = docx.Document(io.BytesIO(data))
    return document.core_properties.title, "\n\n".join(filter(str.strip, _blocks(document)))


def _blocks(container: Document | BlockItemContainer) -> Iterator[str]:
    for block in container.iter_inner_content():
        if isinstance(block, Table):
            for row in block.rows:
                # A merged cell comes once for each column that it spans.
                yield " | ".join(" ".join(_blocks(cell)) for cell in dict.fromkeys(row.cells))
        elif block.text and block.style and (block.style.name or "").startswith(("Heading", "Title")):
            yield f"# {block.text}"
        else:
            yield block.text
