"""The text of an HTML page, without its menus and without what a reader would not see."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree, html

from doggedly.base.text import fenced, one_line
from doggedly.documents.document import SourceError
from doggedly.documents.readers import Content, marks

_UNSEEN = etree.XPath(
    "//script | //style | //template | //noscript | //svg | //nav | //select | //button | //*[@hidden]"
    " | //*[@role='navigation' or @role='search' or @role='banner' or @role='contentinfo']"
    " | //div[@class='navheader' or @class='navfooter']"  # DocBook
    " | //*[@style][contains(translate(@style, ' ', ''), 'display:none')]"
    " | //a[starts-with(@href, '#') and (. = '¶' or . = '#')] | //del | //annotation"
)
_MAIN = etree.XPath("//main | //*[@role='main']")
_STYLED = etree.XPath("//sup | //sub | //struck | //msup/*[2] | //msub/*[2] | //*[@style]")
_STYLES: dict[str, marks.Style] = {
    **dict.fromkeys(("sup", "msup", "vertical-align:super"), "raised"),
    **dict.fromkeys(("sub", "msub", "vertical-align:sub"), "lowered"),
    **dict.fromkeys(("struck", "line-through"), "struck"),
}
# The parser would end these at the first paragraph inside them, as no browser does.
_STRIKE = re.compile(r"(</?)(?:s|strike)(?=[\s>])", re.IGNORECASE)
_CSS = re.compile("vertical-align:su(?:per|b)|line-through")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = (
    *("p", "div", "section", "article", "aside", "header", "footer", "blockquote", "pre", "hr", "address"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "tr", "td", "th", "figure", "figcaption"),
    "summary",
)
_MAX_SPAN = 100
_MAX_LINKS = 2000


@dataclass(frozen=True)
class _Block:
    text: str
    prose: bool = False
    pointer: bool = False


def read_html(source: str, *, from_web: bool = False) -> Content:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = html.document_fromstring(_STRIKE.sub(r"\1struck", source).encode("utf-8", "replace"), parser)
    except etree.LxmlError:
        raise SourceError("it has no text") from None
    title, links = page.findtext("head/title") or "", _links(page) if from_web else {}
    for element in _UNSEEN(page):
        if element.getparent() is not None:
            element.drop_tree()
    for element in reversed(_STYLED(page)):
        _write_style(element)
    main = _MAIN(page)
    blocks = list(_blocks(main[0] if main else next(page.iter("body"), page)))
    if from_web and not main:
        blocks = _article(page, blocks)
    blocks = blocks or [_Block(label, pointer=True) for label in links.values()]
    gave_up = parser.error_log.filter_from_fatals()
    return Content(
        title=title,
        text=marks.paragraphs(block.text for block in blocks),
        problems=["it is nested too deeply to be read to its end"] if gave_up else [],
        links=links,
        pointers=frozenset(block.text for block in blocks if block.pointer),
    )


def _links(page: html.HtmlElement) -> dict[str, str]:
    links: dict[str, str] = {}
    for anchor in page.iter("a"):
        target, label = anchor.get("href", "").partition("#")[0].strip(), one_line(anchor.text_content(), 80)
        if target and label and len(links) < _MAX_LINKS:
            links.setdefault(target, label)
    return links


def _write_style(element: html.HtmlElement) -> None:
    parent = element.getparent()
    css = _CSS.search(element.get("style", "").replace(" ", "").lower())
    in_formula = parent is not None and parent.tag in ("msup", "msub")
    style = _STYLES.get(css[0] if css else parent.tag if in_formula else element.tag)
    if not style:
        return
    if next(element.iter(*_BLOCKS, *_HEADINGS), None) is None:
        element.text = marks.marked(element.text_content(), style)
        del element[:]
        return
    for inner in element.iter():
        inner.text = marks.marked(inner.text or "", style)
        if inner is not element:
            inner.tail = marks.marked(inner.tail or "", style)


def _blocks(root: html.HtmlElement, *, in_cell: bool = False) -> Iterator[_Block]:
    words: list[str] = []
    linked = in_link = 0
    walker = etree.iterwalk(root, events=("start", "end"))
    for event, element in walker:
        tag, opening = element.tag, event == "start"
        # A term with an anchor is how manuals mark the entry for a function or a setting.
        heading = tag in _HEADINGS or (tag == "dt" and "id" in element.attrib)
        if heading or tag in _BLOCKS or (element is root and not opening):
            if text := " ".join("".join(words).split()):
                titled = heading and not opening and not in_cell
                shown = f"# {text}" if titled else marks.plain(text)
                yield _Block(shown, prose=not titled, pointer=not titled and linked > 0.6 * len(text))
            words, linked = [], 0
        if opening and not in_cell and (whole := _whole(element)) is not None:
            yield from whole
            walker.skip_subtree()
            continue
        in_link += (tag == "a" and "href" in element.attrib) * (1 if opening else -1)
        piece = (element.text if opening else element.tail if element is not root else "") or ""
        words.append(f" {piece}" if tag == "br" else piece)
        linked += len(piece.strip()) if in_link > 0 else 0


def _whole(element: html.HtmlElement) -> list[_Block] | None:
    """Read a listing with its lines, or a table with its rows. A layout table or other tag gives None."""
    if element.tag == "pre":
        for line_break in element.iter("br"):
            line_break.tail = f"\n{line_break.tail or ''}"
        listing = element.text_content().strip("\n").rstrip()
        return [_Block(fenced(listing))] if listing else []
    if element.tag != "table" or next(element.iterdescendants("table", *_HEADINGS), None) is not None:
        return None
    if element.xpath(
        "boolean(.//text()[normalize-space()][not(ancestor::td|ancestor::th|ancestor::caption)])"
    ):
        return None
    captions = [_Block(marks.plain(_cell(caption))) for caption in element.iter("caption")]
    return [*captions, _Block(marks.table(_rows(element)))]


def _rows(table: html.HtmlElement) -> list[list[str]]:
    """Read a table's rows. A cell that spans rows is repeated, and so is a header that spans columns."""
    grid: dict[int, dict[int, str]] = {}
    rows = list(table.iter("tr"))
    for number, row in enumerate(rows):
        column = 0
        for cell in row.iter("td", "th"):
            while column in grid.get(number, ()):
                column += 1
            text, across = _cell(cell), _span(cell, "colspan")
            for down in range(number, min(number + _span(cell, "rowspan"), len(rows))):
                rest = text if cell.tag == "th" and len(row) > 1 else ""
                grid.setdefault(down, {}).update({column + n: rest if n else text for n in range(across)})
            column += across
    return [[row.get(column, "") for column in range(max(row) + 1)] for _, row in sorted(grid.items())]


def _span(cell: html.HtmlElement, name: str) -> int:
    given = cell.get(name, "").strip()
    return max(1, min(int(given[:4]), _MAX_SPAN)) if given.isdecimal() else 1


def _cell(element: html.HtmlElement) -> str:
    return " ".join(block.text for block in _blocks(element, in_cell=True))


def _article(page: html.HtmlElement, blocks: list[_Block]) -> list[_Block]:
    """Keep the paragraphs that Trafilatura chooses, unless it keeps almost nothing, as its guess may."""
    import trafilatura

    size = sum(len(block.text) for block in blocks)
    if size <= 2000:
        return blocks
    article = re.sub(r"\W", "", trafilatura.extract(page, include_comments=False, favor_recall=True) or "")
    kept = [block for block in blocks if not block.prose or re.sub(r"\W", "", block.text)[:40] in article]
    return kept if sum(len(block.text) for block in kept) > size / 3 else blocks
