"""A ticket's words without the markup of its helpdesk: HTML, Jira's wiki text and Atlassian's documents."""

import html
import json
import re
from html.parser import HTMLParser
from typing import Any

from doggedly.base.text import storable

_BLOCKS = {
    "p",
    "div",
    "br",
    "hr",
    "li",
    "tr",
    "ul",
    "ol",
    "table",
    "pre",
    "blockquote",
    "h1",
    "h2",
    "h3",
    "h4",
}
_HIDDEN = {"style", "script", "title", "xml"}
_INLINE = {"a", "b", "i", "u", "em", "strong", "span", "font", "code", "td", "th", "html", "body", "head"}
_OTHERS = {"img", "meta", "link", "tbody", "thead", "center", "small", "sup", "sub", "h5", "h6", "section"}
_TAGS = _BLOCKS | _HIDDEN | _INLINE | _OTHERS
_IS_HTML = re.compile(rf"</(?:{'|'.join(_TAGS)})>|<(?:br|p)\s?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z]{2,8});", re.IGNORECASE)
_WIKI = (
    (re.compile(r"\{(?:color|panel|quote|code|noformat)(?::[^{}\n]{0,200})?\}|^h[1-6]\. ", re.MULTILINE), ""),
    (
        re.compile(r"\[([^\[\]|\n]{1,300})\|((?:https?|mailto):[^\[\]|\s]{1,2000})[^\[\]\n]{0,40}\]"),
        r"\1 (\2)",
    ),
    (re.compile(r"!([^!|\s][^!|\n]{0,200}\.(?:png|jpe?g|gif))(?:\|[^!\n]{0,200})?!"), r"[image: \1]"),
)


def words(cell: Any) -> str:
    return storable(_unmarked(cell))


def _unmarked(cell: Any) -> str:
    if is_document(cell):
        return _tidy(_document(cell))
    text = as_text(cell)
    if _IS_HTML.search(text):
        reader = _Reader()
        reader.feed(text)
        reader.close()
        return _tidy("".join(reader.parts))
    for pattern, replacement in _WIKI:
        text = pattern.sub(replacement, text)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()


def as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)


def is_document(cell: Any) -> bool:
    return isinstance(cell, dict) and cell.get("type") == "doc" and "content" in cell


def _document(node: Any) -> str:
    if not isinstance(node, dict):
        return ""
    if isinstance(node.get("content"), list):
        return "".join(map(_document, node["content"])) + "\n"
    attributes = node["attrs"] if isinstance(node.get("attrs"), dict) else {}
    text = node.get("text") or attributes.get("text") or attributes.get("url")
    return str(text) if text else "\n" * (node.get("type") == "hardBreak")


def _tidy(text: str) -> str:
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


class _Reader(HTMLParser):
    """Extracts the text of HTML. What only looks like a tag, such as <ana@example.com>, is kept."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag not in _TAGS and not attrs and not re.fullmatch(r"\w:\w+", tag):
            self.parts.append(self.get_starttag_text() or "")
        if tag == "a":
            self._link = dict(attrs).get("href") or ""
        self._hidden |= tag in _HIDDEN
        self._part(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag == "a" and self._link.startswith("http") and self._link not in self.parts[-1:]:
            self.parts.append(f" ({self._link})")
        self._hidden &= tag not in _HIDDEN
        self._part(tag)

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Skip a section such as Outlook's <![if …]>. Python's parser raises on one that it does not know."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def _part(self, tag: str) -> None:
        if tag in _BLOCKS or tag in ("td", "th"):
            self.parts.append("\n" if tag in _BLOCKS else " ")
