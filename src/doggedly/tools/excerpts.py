"""Fitting a tool's result into its room, and saying how much of the whole it shows."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches, unified_diff

from doggedly.core.errors import ToolError
from doggedly.core.text import one_line, plural, printable, storable

MAX_LINE = 2_000
MAX_MATCHES = 100

_MATCH_CHARS = 200
_MAX_ENTRIES = 200
_DIFF_LINES = 12
_MAX_COMPARED = 5_000
_NOTICE_CHARS = 120  # kept free for what a result says about itself


@dataclass(frozen=True)
class Excerpt:
    text: str
    rows: range
    """The lines that it shows, from 0. Those longer than MAX_LINE are cut."""


def of_file(text: str, start: int, end: int, room: int) -> Excerpt:
    lines = text.removesuffix("\n").split("\n")
    if start > len(lines) or 0 < end < start:
        raise ToolError(f"That range is empty. The file has {plural(len(lines), 'line')}.")
    wanted = lines[start - 1 : end if end > 0 else None]
    shown = _fitting((_cut(line, MAX_LINE) for line in wanted), room)
    rows = range(start - 1, start - 1 + len(shown))
    if not shown:
        raise ToolError("There is no room for that line beside your other calls. Ask for it alone.")
    if len(shown) == len(lines):
        return Excerpt("\n".join(shown), rows)
    more = [f"[There is no room for more. Read on with start={rows.stop + 1}.]"] * (len(shown) < len(wanted))
    return Excerpt("\n".join([f"[Lines {start} to {rows.stop} of {len(lines)}]", *shown, *more]), rows)


def of_folder(folder: str, files: list[str], others: Sequence[str], room: int) -> str:
    """`others` are names in the folder that the commit lacks."""
    prefix = f"{folder}/" if folder else ""
    below = (path.removeprefix(prefix).partition("/") for path in files if path.startswith(prefix))
    committed = {name + slash for name, slash, _ in below}
    entries = sorted(committed) + [f"{name} (not in git)" for name in sorted(set(others) - committed)]
    if folder and not entries:
        raise absent(folder, files)
    shown = _fitting(entries[:_MAX_ENTRIES], room)
    more = [f"[and {len(entries) - len(shown):,} more]"] * (len(shown) < len(entries))
    return storable("\n".join(shown + more)) or "(no files yet)"


def of_matches(matches: Sequence[tuple[str, int, str]], room: int, *, all_found: bool) -> str:
    lines = [f"{path}:{row}: {_cut(line.strip(), _MATCH_CHARS)}" for path, row, line in matches]
    shown = _fitting(lines[:MAX_MATCHES], room)
    if len(shown) < len(lines) or not all_found:
        shown.append("[There are more. Narrow the pattern, or give a path.]")
    return storable("\n".join(shown)) or "No matches."


def of_change(path: str, old: str | None, new: str) -> str:
    """For the run's log: a heading, and the first few lines that differ."""
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    # Comparing is quadratic at worst, and most edits leave both ends alone.
    head = _alike(before, after)
    tail = _alike(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if len(before) + len(after) > _MAX_COMPARED:
        changed = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        changed = [line for line in list(unified_diff(before, after, n=0))[2:] if line[0] in "+-"]
    added = sum(line[0] == "+" for line in changed)
    counts = f"+{added:,} -{len(changed) - added:,}"
    lines = [f"{'Created' if old is None else 'Edited'} {one_line(path, 200)} ({counts})"]
    lines += [line if len(line) <= 120 else f"{line[:119]}…" for line in changed[:_DIFF_LINES]]
    if len(changed) > _DIFF_LINES:
        lines.append(f"… and {plural(len(changed) - _DIFF_LINES, 'more line')}")
    return printable("\n".join(lines))


def absent(path: str, files: list[str]) -> ToolError:
    if path in files:
        return ToolError(f"{path} is a link or a submodule. Use the file that it leads to.")
    if not path or any(other.startswith(f"{path}/") for other in files):
        return ToolError(f"{path or '.'} is a folder. Name a file.")
    folder, name = posixpath.split(path)
    close = [other for other in files if posixpath.basename(other) == name][:3]
    close = close or get_close_matches(
        path, [other for other in files if other.startswith(folder)][:2000], n=1
    )
    return ToolError(f"There is no {path}." + (f" Did you mean {' or '.join(close)}?" if close else ""))


def _alike(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((row for row, (left, right) in pairs if left != right), min(len(one), len(other)))


def _cut(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]}[... the line goes on]"


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    shown = []
    for line in lines:
        room -= len(line) + 1
        if room < _NOTICE_CHARS:
            break
        shown.append(line)
    return shown
