"""The numbers that Word puts before clauses and list items. The file holds only the rules for them."""

import re
from collections.abc import Sequence

from lxml import etree

_ROMAN = ((100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"))


class Numbering:
    def __init__(self, rules: etree._Element) -> None:
        self._schemes = {attribute(each, "abstractNumId"): each for each in rules.iter("{*}abstractNum")}
        self._lists = {attribute(each, "numId"): each for each in rules.iter("{*}num")}
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def label(self, holders: Sequence[etree._Element]) -> str:
        """The next label, such as "4.2", for a paragraph given with its styles. Ask in reading order."""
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
            return _written(counts.setdefault(key, starts[key]), value(levels[key], "numFmt"))

        return re.sub(r"%(\d)", number, value(levels[level], "lvlText"))


def value(element: etree._Element, path: str) -> str:
    """The `val` of a descendant, whichever edition's namespace the file uses."""
    found = element.find("/".join(f"{{*}}{name}" for name in path.split("/")))
    return "" if found is None else attribute(found, "val")


def attribute(element: etree._Element, name: str) -> str:
    return next((str(text) for key, text in element.items() if key.endswith(f"}}{name}")), "")


def _written(number: int, form: str) -> str:
    if not 0 < number < 400 or not form.endswith(("Letter", "Roman")):
        return f"{number:02}" if form == "decimalZero" else str(number)
    text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26) if form.endswith("Letter") else ""
    for worth, letters in () if text else _ROMAN:
        text += letters * (number // worth)
        number %= worth
    return text.upper() if form.startswith("upper") else text
