"""The text of a PowerPoint deck: each slide's shapes, tables, charts' figures and speaker's notes."""

import io
from collections.abc import Iterator
from typing import Any

import pptx

from doggedly.documents.readers import Content, marks


def read_slides(data: bytes) -> Content:
    deck = pptx.Presentation(io.BytesIO(data))
    blocks, titles, unread = [], [], []
    for number, slide in enumerate(deck.slides, 1):
        top = slide.shapes.title
        titles.append(" ".join(_text(top.element).split()) if top is not None else "")
        hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
        blocks.append(f"# Slide {number}{hidden}: {titles[-1]}".removesuffix(": "))
        shapes = [shape for shape in _shapes(slide.shapes) if shape != top]
        blocks += [block for shape in shapes for block in _shape(shape)]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
            blocks += [f"Speaker's notes: {words}" for words in [_text(notes.element)] if words.strip()]
        if next(slide.element.iter("{*}relIds", "{*}oleObj", "{*}AlternateContent"), None) is not None:
            unread.append(str(number))
    problem = f"the diagrams, equations or embedded files of slide {', '.join(unread)} were not read"
    has_text = any(titles) or any(block.strip() and not block.startswith("# ") for block in blocks)
    return Content(
        title=titles[0] if titles else "",
        text=marks.paragraphs(blocks) if has_text else "",
        problems=[problem] if unread else [],
    )


def _shapes(group: Any) -> Iterator[Any]:
    for shape in group:
        yield from _shapes(shape.shapes) if hasattr(shape, "shapes") else [shape]


def _shape(shape: Any) -> Iterator[str]:
    if getattr(shape, "has_table", False):
        yield marks.table(
            [[_text(cell) for cell in row.iter("{*}tc")] for row in shape.element.iter("{*}tr")]
        )
    elif getattr(shape, "has_chart", False):
        yield from _chart(shape.chart.element)
    else:
        yield marks.plain(_text(shape.element))


def _chart(chart: Any) -> Iterator[str]:
    """Yield a chart's titles, and a table of the figures that it was drawn with."""
    yield from (f"Chart: {_text(title)}" for title in chart.iter("{*}title") if _text(title))
    columns: dict[str, dict[str, str]] = {}
    labels: dict[str, str] = {}
    for number, series in enumerate(chart.iter("{*}ser"), 1):
        name = series.findtext("{*}tx//{*}v") or f"Series {number}"
        labels = _points(series, "cat", "xVal") or labels
        values = _points(series, "val", "yVal")
        if "%" in (series.findtext("{*}val//{*}formatCode") or ""):
            values = {key: f"{float(value) * 100:.12g}%" for key, value in values.items()}
        columns[name if name not in columns else f"{name} ({number})"] = {
            f"{key}|{labels.get(key, '')}": value for key, value in values.items()
        }
    keys = dict.fromkeys(key for values in columns.values() for key in values)
    rows = [[key.partition("|")[2], *(values.get(key, "") for values in columns.values())] for key in keys]
    yield marks.table([["Category", *columns], *rows])


def _points(series: Any, *names: str) -> dict[str, str]:
    points = (point for name in names for point in series.iterfind(f"{{*}}{name}//{{*}}pt"))
    found: dict[str, str] = {}
    for point in points:
        found.setdefault(point.get("idx"), point.findtext("{*}v") or "")
    return found


def _text(element: Any) -> str:
    lines = (marks.styled(map(_run, paragraph)) for paragraph in element.iter("{*}p"))
    return "\n".join(line for line in lines if line.strip())


def _run(run: Any) -> tuple[str, marks.Style]:
    if run.tag.endswith("}br"):
        return "\n", ""
    text, look = run.findtext("{*}t") or "", run.find("{*}rPr")
    if look is None:
        return text, ""
    if look.get("strike", "noStrike") != "noStrike":
        return text, "struck"
    rise = float(look.get("baseline", "0").rstrip("%"))
    return text, "raised" if rise > 0 else "lowered" if rise < 0 else ""
