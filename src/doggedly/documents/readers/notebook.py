"""A Jupyter notebook: its prose, its code, and what the code printed."""

import json
from collections.abc import Iterator
from typing import Any

from doggedly.base.text import fenced, printable
from doggedly.documents.readers import Content, marks


def read_notebook(text: str) -> Content:
    cells = json.loads(text)["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    pictures = any(kind.startswith("image/") for output in outputs for kind in output.get("data", ()))
    return Content(
        text=marks.paragraphs(block for cell in cells for block in _cell(cell)),
        problems=["its plots were not read"] if pictures else [],
    )


def _cell(cell: Any) -> Iterator[str]:
    if source := "".join(cell["source"]).strip("\n"):
        yield source if cell["cell_type"] == "markdown" else fenced(source)
    for output in cell.get("outputs", ()):
        data = output.get("data", {})
        failure = f"{output['ename']}: {output['evalue']}" if "ename" in output else ""
        shown = output.get("text") or data.get("text/markdown") or data.get("text/plain") or failure
        if shown := printable("".join(shown)).strip("\n"):
            yield f"Output:\n{fenced(shown)}"
