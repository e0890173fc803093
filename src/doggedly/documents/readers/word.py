"""The text of a Word document, as it reads with its tracked changes accepted.

It walks the XML and keeps whatever it does not know to be unseen. Converters do the opposite, and so
lose the words inside insertions, content controls and text boxes.
"""

import re
import zipfile
from collections.abc import Iterator, Sequence

from lxml import etree

from doggedly.documents.readers import Content, marks

_ROMAN = ((100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))

_DELETED = ("del", "moveFrom")
_UNSEEN = (*_DELETED, "Fallback", "pPr", "rPr", "sdtPr", "instrText", "txbxContent", "rt")
_CHARACTERS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
_POSITIONS: dict[str, marks.Style] = {"superscript": "raised", "subscript": "lowered"}
_SYMBOLS = {"A3": "≤", "B3": "≥", "B1": "±", "B4": "×", "B0": "°", "6D": "μ", "2D": "−", "B9": "≠"}
_NESTED_ROWS = re.compile(r" \|\n(?:[-| ]+\n)?\| ")
_FORMULA = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})"}


class Numbering:
    """Works out the numbers that Word puts before clauses and list items. The file has only their rules."""

    def __init__(self, rules: etree._Element) -> None:
        self._schemes = {attribute(each, "abstractNumId"): each for each in rules.iter("{*}abstractNum")}
        self._lists = {attribute(each, "numId"): each for each in rules.iter("{*}num")}
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def label(self, holders: Sequence[etree._Element]) -> str:
        """Return the next label, such as "4.2", for a paragraph and its styles. Ask in reading order."""
        name, depth = (
            next(filter(None, (value(holder, f"pPr/numPr/{key}") for holder in holders)), "0")
            for key in ("numId", "ilvl")
        )
        own, level = self._lists.get(name), int(depth)
        if own is None or (scheme := self._schemes.get(value(own, "abstractNumId"))) is None:
            return ""
        levels = {
            int(attribute(each, "ilvl")): each for root in (scheme, own) for each in root.iter("{*}lvl")
        }
        if level not in levels or value(levels[level], "numFmt") == "bullet":
            return "-"
        counts = self._counts.setdefault(value(own, "abstractNumId"), {})
        starts = {key: int(value(each, "start") or 1) for key, each in levels.items()}
        counts[level] = counts.get(level, starts[level] - 1) + 1
        for override in () if (name, level) in self._begun else own.iter("{*}lvlOverride"):
            if attribute(override, "ilvl") == depth and (restart := value(override, "startOverride")):
                counts[level] = int(restart)
        self._begun.add((name, level))
        for deeper in [key for key in counts if key > level]:
            del counts[deeper]

        def number(place: re.Match[str]) -> str:
            key = int(place[1]) - 1
            if key not in levels:
                return ""
            return _format_number(counts.setdefault(key, starts[key]), value(levels[key], "numFmt"))

        return re.sub(r"%(\d)", number, value(levels[level], "lvlText"))


def value(element: etree._Element, path: str) -> str:
    """Return the `val` of a descendant, whichever edition's namespace the file uses."""
    found = element.find("/".join(f"{{*}}{name}" for name in path.split("/")))
    return "" if found is None else attribute(found, "val")


def attribute(element: etree._Element, name: str) -> str:
    return next((str(text) for key, text in element.items() if key.endswith(f"}}{name}")), "")


def _format_number(number: int, form: str) -> str:
    if not 0 < number < 400 or not form.endswith(("Letter", "Roman")):
        return f"{number:02}" if form == "decimalZero" else str(number)
    text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26) if form.endswith("Letter") else ""
    for worth, letters in () if text else _ROMAN:
        text += letters * (number // worth)
        number %= worth
    return text.upper() if form.startswith("upper") else text


def read_word(archive: zipfile.ZipFile, main: str) -> Content:
    reader, body = _Reader(archive), _part(archive, main)
    margins = [name for name in archive.namelist() if re.fullmatch(r"word/(header|footer)\d*\.xml", name)]
    text = marks.paragraphs(reader.blocks(body))
    around = dict.fromkeys(block for name in sorted(margins) for block in reader.blocks(_part(archive, name)))
    if margin := marks.paragraphs(block for block in around if not block.strip().isdecimal()):
        text += f"\n\n## Page headers and footers\n\n{margin}"
    problems = {
        "it has tracked changes, and was read as if they were accepted": ("ins", "moveTo", *_DELETED),
        "its charts, diagrams and embedded files were not read": ("chart", "relIds", "OLEObject", "altChunk"),
    }
    return Content(
        title=_part(archive, "docProps/core.xml").findtext("{*}title") or "",
        text=text,
        problems=[problem for problem, tags in problems.items() if _has(body, *tags)],
    )


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        styles = _part(archive, "word/styles.xml").iter("{*}style")
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._numbering = Numbering(_part(archive, "word/numbering.xml"))
        self._notes = {
            (kind, attribute(note, "id")): note
            for kind in _NOTES.values()
            for note in _part(archive, f"word/{kind}s.xml")
        }
        self._counts = dict.fromkeys(_NOTES.values(), 0)

    def blocks(self, parent: etree._Element) -> Iterator[str]:
        for child in parent:
            if _name(child) == "p":
                yield from self._paragraph(child)
            elif _name(child) == "tbl":
                yield self._table(child)
            elif _name(child) not in _UNSEEN:
                yield from self.blocks(child)

    def _paragraph(self, paragraph: etree._Element) -> Iterator[str]:
        """Yield a paragraph, then its notes and text boxes, so that one passage holds them all."""
        after: list[str] = []
        text = marks.styled(self._runs(paragraph, "", after)).strip()
        styles = self._lineage(value(paragraph, "pPr/pStyle"))
        if text:
            text = f"{self._numbering.label([paragraph, *styles])} {text}".lstrip()
        if text and any(value(style, "name").lower().startswith(("heading", "title")) for style in styles):
            yield f"# {' '.join(text.split())}"
        else:
            yield marks.plain(text)
        yield from after

    def _runs(
        self, parent: etree._Element, style: marks.Style, after: list[str]
    ) -> Iterator[tuple[str, marks.Style]]:
        for child in parent:
            name = _name(child)
            if name == "t":
                yield child.text or "", style
            elif name in _CHARACTERS:
                yield _CHARACTERS[name], style
            elif name == "sym":
                known = attribute(child, "font") == "Symbol" and _SYMBOLS.get(attribute(child, "char")[-2:])
                yield known or "\ufffd", style
            elif name in _NOTES:
                yield self._note(_NOTES[name], attribute(child, "id"), after), ""
            elif name == "txbxContent":
                after += self.blocks(child)
            elif name in _FORMULA and "math" in child.tag:
                if inner := marks.styled(self._runs(child, style, after)):
                    yield _FORMULA[name].format(inner), style
            elif name == "r":
                if not self._is_on(child, "vanish"):
                    yield from self._runs(child, self._style(child), after)
            elif name not in _UNSEEN:
                yield from self._runs(child, style, after)

    def _note(self, kind: str, key: str, after: list[str]) -> str:
        if (note := self._notes.pop((kind, key), None)) is None:
            return ""
        words = " ".join(self.blocks(note)).strip()
        if kind == "comment":
            after.append(f"Comment by {attribute(note, 'author') or 'a reader'}: {words}")
            return ""
        self._counts[kind] += 1
        mark = f"[^{'' if kind == 'footnote' else 'end'}{self._counts[kind]}]"
        after.append(f"{mark}: {words}")
        return mark

    def _table(self, table: etree._Element) -> str:
        rows: list[list[str]] = []
        for row in _within(table, "tr"):
            if row.find("{*}trPr/{*}del") is not None:
                continue
            cells = [""] * _count(row, "trPr/gridBefore", 0)
            for cell in _within(row, "tc"):
                text = _NESTED_ROWS.sub("; ", " ".join(self.blocks(cell)))
                merged = cell.find("{*}tcPr/{*}vMerge") is not None and not text.strip()
                if merged and value(cell, "tcPr/vMerge") != "restart" and rows:
                    text = "".join(rows[-1][len(cells) : len(cells) + 1])
                cells += [text.removeprefix("# "), *[""] * (_count(cell, "tcPr/gridSpan", 1) - 1)]
            rows.append(cells)
        return marks.table(rows)

    def _style(self, run: etree._Element) -> marks.Style:
        if self._is_on(run, "strike") or self._is_on(run, "dstrike"):
            return "struck"
        return _POSITIONS.get(self._property(run, "vertAlign") or "", "")

    def _is_on(self, run: etree._Element, name: str) -> bool:
        return self._property(run, name) not in (None, "0", "false", "off")

    def _property(self, run: etree._Element, name: str) -> str | None:
        if run.find("{*}rPr") is None:
            return None
        for holder in [run, *self._lineage(value(run, "rPr/rStyle"))]:
            if (found := holder.find(f"{{*}}rPr/{{*}}{name}")) is not None:
                return attribute(found, "val")
        return None

    def _lineage(self, name: str) -> list[etree._Element]:
        """List a style, and those that it is based on."""
        styles: list[etree._Element] = []
        while name and (style := self._styles.get(name)) is not None and style not in styles:
            styles.append(style)
            name = value(style, "basedOn")
        return styles


def _part(archive: zipfile.ZipFile, name: str) -> etree._Element:
    if name not in archive.NameToInfo:
        return etree.Element("missing")
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(archive.read(name), parser)


def _within(parent: etree._Element, name: str) -> Iterator[etree._Element]:
    """Yield the children of that name, also those that a content control wraps."""
    for child in parent:
        if _name(child) == name:
            yield child
        elif _name(child) not in _UNSEEN:
            yield from _within(child, name)


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _count(element: etree._Element, path: str, default: int) -> int:
    return min(int(value(element, path) or default), 64)


def _has(root: etree._Element, *names: str) -> bool:
    return next(root.iter(*(f"{{*}}{name}" for name in names)), None) is not None
