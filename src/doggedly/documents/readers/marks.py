"""Formatting that changes what words mean, written so that plain text keeps it."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal

Style = Literal["", "raised", "lowered", "struck"]

_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_LOWERED = str.maketrans("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋")
_FIGURE = re.compile(r"[0-9+\-−, ]+")
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|ème|o|a|[\W_]+")
_LOOKS_LIKE_MARKUP = re.compile(r"^(?=#|```|~~~|[=\-~^*]{4,}$)", re.MULTILINE)


def styled(runs: Iterable[tuple[str, Style]]) -> str:
    """Join runs of text with their styles marked. Unmarked, 10 and a raised 6 would be quoted as 106."""
    merged = groupby((run for run in runs if run[0]), key=lambda run: run[1])
    return "".join(marked("".join(text for text, _ in group), style) for style, group in merged)


def marked(text: str, style: Style) -> str:
    words = text.strip()
    if not style or not words:
        return text
    if style == "struck":
        shown = f"~~{words}~~"
    elif _FIGURE.fullmatch(words):
        shown = words.translate(_RAISED if style == "raised" else _LOWERED)
    elif _ORDINAL.fullmatch(words) or re.fullmatch(r"\[.*\]|\(.*\)", words):
        shown = words
    else:
        shown = f"{'^' if style == 'raised' else '_'}({words})"
    return text.replace(words, shown, 1)


def table(rows: Sequence[Sequence[str]], *, header: bool = True) -> str:
    """Write a Markdown table without empty rows and columns. With no `header`, it continues the last one."""
    width = max(map(len, rows), default=0)
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    full = [row + [""] * (width - len(row)) for row in cells if any(row)]
    used = [column for column in range(width) if any(row[column] for row in full)]
    if len(used) < 2:
        return "\n\n".join(plain("".join(row)) for row in full)
    lines = [f"| {' | '.join(row[column] for column in used)} |" for row in full]
    if header:
        lines.insert(1, "|" + " --- |" * len(used))
    return "\n".join(lines)


def plain(text: str) -> str:
    """Escape text that is not Markdown. A space keeps a line such as `# comment` from being a heading."""
    return _LOOKS_LIKE_MARKUP.sub(" ", text)


def paragraphs(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block.strip())
