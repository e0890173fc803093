"""Markdown and patches as plain data, so that the page never handles markup."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments import token
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

MAX_MARKDOWN_CHARS = 100_000
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_SAFE_LINKS = ("http://", "https://", "mailto:")

Node = str | list[Any]
"""Text, or a list of a tag, its attributes and its children."""

MAX_PATCH_LINES = 10_000
_MAX_LINE_CHARS = 2000
# Lexers are regular expressions, and some take quadratic time.
_MAX_MARKED_CHARS = 200_000
_MAX_MARKED_LINE = 400
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_FILE_NOTES = ("new file", "deleted file", "old mode", "new mode", "rename from", "Binary files")
_MARKS = {
    token.Comment: "comment",
    token.String: "string",
    token.Number: "number",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Decorator: "name",
    token.Name.Tag: "name",
}


def markdown_tree(text: str) -> list[Node]:
    """Parse Markdown. HTML stays text, and an image becomes a link: loading it would tell its host."""
    if len(text) > MAX_MARKDOWN_CHARS:
        return [["pre", {}, text]]
    try:
        return _children(SyntaxTreeNode(_MARKDOWN.parse(text)))
    except RecursionError:
        return [["pre", {}, text]]


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [["br", {}]]
        case "code_inline":
            return [["code", {}, node.content]]
        case "fence" | "code_block":
            return [["pre", {"tabindex": 0}, node.content]]
        case "link" | "image":
            return _link(str(node.attrs.get("href") or node.attrs.get("src") or ""), _children(node))
        case "heading":
            return [["h3", {}, *_children(node)]]  # below the page's own headings
        case "inline":
            return _children(node)
    start = {"start": node.attrs["start"]} if "start" in node.attrs else {}
    return _children(node) if node.hidden else [[node.tag, start, *_children(node)]]


def _link(address: str, label: list[Node]) -> list[Node]:
    if not address.lower().startswith(_SAFE_LINKS):
        return [*label, f" ({address})"] if address else label
    attributes = {"href": address, "title": address, "rel": "noreferrer", "target": "_blank"}
    return [["a", attributes, *(label or [address])]]


@dataclass
class Line:
    kind: Literal["added", "removed", "same", "note"]
    pieces: list[tuple[str, str]]
    """Each is a mark, or "", and its text."""
    old: int | None = None
    new: int | None = None


@dataclass
class File:
    path: str
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0
    """Lines past the limit."""


def patch_files(patch: str) -> list[File]:
    """Parse a patch into files, lines and highlighted pieces of text."""
    found, lines, chars = [], MAX_PATCH_LINES, _MAX_MARKED_CHARS
    for section in re.split("^diff --git ", patch, flags=re.MULTILINE)[1:]:
        file = _parse_file(section.removesuffix("\n").split("\n"))
        file.left_out, file.lines = max(len(file.lines) - lines, 0), file.lines[:lines]
        lines -= len(file.lines)
        if len(section) <= chars:
            chars -= len(section)
            _highlight(file)
        found.append(file)
    return found


def _parse_file(rows: list[str]) -> File:
    start = next((number for number, row in enumerate(rows) if _HUNK.match(row)), len(rows))
    file = File(_path(rows[:start] or [""]))
    file.lines = [Line("note", [("", row)]) for row in rows[1:start] if row.startswith(_FILE_NOTES)]
    old = new = 0
    for row in rows[start:]:
        text = row[1:].removesuffix("\r")
        pieces = [("", text if len(text) <= _MAX_LINE_CHARS else text[:_MAX_LINE_CHARS] + " …")]
        if hunk := _HUNK.match(row):
            old, new = int(hunk[1]), int(hunk[2])
        if row.startswith("+"):
            file.lines.append(Line("added", pieces, None, new))
            file.added, new = file.added + 1, new + 1
        elif row.startswith("-"):
            file.lines.append(Line("removed", pieces, old, None))
            file.removed, old = file.removed + 1, old + 1
        elif row.startswith(" "):
            file.lines.append(Line("same", pieces, old, new))
            old, new = old + 1, new + 1
        else:
            file.lines.append(Line("note", [("", row[:_MAX_LINE_CHARS])]))
    return file


def _path(header: list[str]) -> str:
    """Read a file's name from the row `a/NAME b/NAME`, perhaps quoted. Only a rename's halves differ."""
    renamed = [row.removeprefix("rename to ") for row in header if row.startswith("rename to ")]
    name = renamed[0] if renamed else header[0][len(header[0]) // 2 + 1 :].replace("b/", "", 1)
    if name.startswith('"'):
        escaped = name[1:-1].encode().decode("unicode_escape", "replace")
        return escaped.encode("latin-1", "replace").decode(errors="replace")
    return name


def _highlight(file: File) -> None:
    """Highlight a file. Each side of each hunk is one text, so a string of several lines is seen as one."""
    try:
        lexer = get_lexer_for_filename(file.path)
    except ClassNotFound:
        return
    hunks: list[list[Line]] = [[]]
    for line in file.lines:
        if line.kind == "note" or len(line.pieces[0][1]) > _MAX_MARKED_LINE:
            hunks.append([])
        else:
            hunks[-1].append(line)
    for hunk in hunks:
        for other in ("added", "removed"):
            _highlight_lines([line for line in hunk if line.kind != other], lexer)


def _highlight_lines(lines: list[Line], lexer: Any) -> None:
    texts = ["".join(text for _, text in line.pieces) for line in lines]
    marked: list[list[tuple[str, str]]] = [[]]
    for _, kind, value in lexer.get_tokens_unprocessed("\n".join(texts) + "\n"):
        mark = next((name for family, name in _MARKS.items() if kind in family), "")
        for number, part in enumerate(value.split("\n")):
            if number:
                marked.append([])
            if marked[-1] and marked[-1][-1][0] == mark:
                part = marked[-1].pop()[1] + part
            marked[-1].append((mark, part))
    for line, text, pieces in zip(lines, texts, marked, strict=False):
        # What a person reviews must be the patch, whatever a lexer dropped or added.
        if "".join(part for _, part in pieces) == text:
            line.pieces = pieces
