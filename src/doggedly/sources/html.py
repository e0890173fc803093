"""The text of an HTML page, without its menus and without what a reader would not see."""

import re

from lxml import etree, html

from doggedly.core.ports.sources import SourceError

_UNSEEN = etree.XPath(
    "//script | //style | //template | //noscript | //svg | //nav | //select | //button | //*[@hidden]"
    " | //*[@role='navigation' or @role='search' or @role='banner' or @role='contentinfo']"
    " | //div[@class='navheader' or @class='navfooter']"  # DocBook
    " | //*[contains(translate(@style, ' ', ''), 'display:none')]"
    " | //a[starts-with(@href, '#') and (. = '¶' or . = '#')]"
)
_MAIN = etree.XPath("//main | //*[@role='main']")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = (
    *("p", "div", "section", "article", "aside", "header", "footer", "blockquote", "pre", "hr"),
    *("ul", "ol", "li", "dl", "dt", "dd", "table", "caption", "tr", "figure", "figcaption", "summary"),
)
_BREAK = "\u2029"
_SUPERSCRIPT = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


def read_html(source: str, *, from_web: bool) -> tuple[str, str, str]:
    """The title, the text, and what could not be read."""
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    try:
        page = html.document_fromstring(source.encode("utf-8", "replace"), parser)
    except etree.LxmlError:
        raise SourceError("it has no text") from None
    title = page.findtext("head/title") or ""
    for element in _UNSEEN(page):
        if element.getparent() is not None:
            element.drop_tree()
    main = _MAIN(page)
    text = _text(main[0] if main else next(page.iter("body"), page))
    if from_web and not main:
        import trafilatura

        # It guesses where the article is, and now and then keeps almost nothing.
        article = trafilatura.extract(page, include_comments=False, favor_recall=True) or ""
        if len(text) > 2000 and len(article) > len(text) / 3:
            text = article.replace("\n", "\n\n")
    gave_up = parser.error_log.filter_from_fatals()
    return title, text, "it is nested too deeply to be read to its end" if gave_up else ""


def _text(root: html.HtmlElement) -> str:
    parts: list[str] = []
    in_row = 0
    for event, element in etree.iterwalk(root, events=("start", "end")):
        tag, opening = element.tag, event == "start"
        # A term with an anchor is how manuals mark the entry for a function or a setting.
        heading = tag in _HEADINGS or (tag == "dt" and "id" in element.attrib)
        if tag == "tr" and _holds_data(element):
            in_row += 1 if opening else -1
            parts.append(_BREAK)
        elif heading or tag in _BLOCKS:
            parts.append(" " if in_row else f"{_BREAK}# " if heading and opening else _BREAK)
        elif opening and tag in ("td", "th", "br"):
            parts.append(" | " if tag != "br" and element.getprevious() is not None else " ")
        words = (element.text if opening else element.tail if element is not root else "") or ""
        # Run together, 10<sup>6</sup> would be quoted as 106.
        parts.append(words.translate(_SUPERSCRIPT) if tag == "sup" and opening else words)
    blocks = (" ".join(block.split()) for block in "".join(parts).split(_BREAK))
    return "\n\n".join(block for block in blocks if re.search(r"[^#|\s]", block))


def _holds_data(row: html.HtmlElement) -> bool:
    """Rather than laying out a whole page."""
    return next(row.iter("table", *_HEADINGS), None) is None
