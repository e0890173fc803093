"""The figures in a text, by value: "1,200", "1200" and "1.2 thousand" are one figure."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SCALES = {
    "thousand": 3,
    "k": 3,
    "million": 6,
    "m": 6,
    "mio": 6,
    "billion": 9,
    "bn": 9,
    "mrd": 9,
    "trillion": 12,
}
_FIGURE = re.compile(
    r"(?P<digits>\d{1,3}(?:[ \xa0\u202f'’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*)"
    r"(?:(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,3})|\^\(?(?P<power>-?\d{1,3})\)?)?"
    rf"(?:\s?(?P<scale>(?i:{'|'.join(_SCALES)}))(?:s|en)?\b)?"
)
_POINT = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?|\d+(?:\.\d+)?")
_COMMA = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d+,\d+")
_HEDGE = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|some|over|under|than|close to|etwa|rund|ca\."
    r"|fast|knapp|environ|près de|unos|cerca de|circa)|[~≈约約])\W{0,3}$",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<!\bv)(?<!\b[FC]Y)(?<!\b[QH])(?<!\b(?:USD|EUR|GBP|CHF))(?<![\d][xT])(?<=[A-Za-z])$")
_PERCENT = re.compile(r"\s?(?:%|per ?cent(?!age)|prozent\b|pour ?cent|por ciento)", re.IGNORECASE)
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve"
_TEENS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth"
_MONTHS = "january february march april may june july august september october november december"
_WORDS = (
    {word: number for number, word in enumerate(f"{_UNITS} {_TEENS}".split())}
    | {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
    | {word: number for number, word in enumerate(_ORDINALS.split(), 1)}
    | {"single": 1, "once": 1, "twice": 2, "both": 2, "double": 2, "dozen": 12, "half": 50, "hundred": 100}
    | {word: 10**power for word, power in _SCALES.items() if len(word) > 3}
)
_MONTH = re.compile("|".join(rf"\b({month[:3].title()}(?:{month[3:]})?)\b" for month in _MONTHS.split()))
_SPELLED = re.compile(rf"\b(?:{'|'.join(_WORDS)})\b(?:(?:[- ]| and )(?:{'|'.join(_WORDS)})\b)*")
_IN_UNITS = re.compile(
    r"(?<!\d)(?<!\d )\b(thousand|million|billion|mio|mrd|bn)(?:s|en)?\b|(?:[$€£]|\b(?-i:[A-Z]{3}) )(k|m)\b",
    re.IGNORECASE,
)
_MAX_DIGITS = 40


@dataclass(frozen=True)
class Figure:
    text: str
    values: tuple[Decimal, ...]
    """The likelier first: "1.234" has two readings, and "3.11.7" none. Signs are left to the words."""
    parts: tuple[Decimal, ...]
    """The numbers that it may be a list of, as "28,12" is in a CSV row."""
    step: Decimal
    """What its last digit is worth, as a share of its value. With "about", the last that is not 0."""
    rounded: bool
    in_name: bool
    """As the 6 of IPv6 is, which counts nothing."""
    percent: bool

    def is_rounding_of(self, exact: Decimal) -> bool:
        return any(abs(value - abs(exact)) <= value * self.step / 2 for value in self.values)


def figures(text: str) -> list[Figure]:
    return [_figure(found, text) for found in _FIGURE.finditer(text)]


def stated(text: str) -> set[Decimal]:
    """Every value that a source's text can be said to give, in digits or in English words."""
    values = set(spelled(text)) | {Decimal(month.lastindex or 0) for month in _MONTH.finditer(text)}
    values |= {Decimal(_WORDS[word]) for word in re.findall("[a-z]+", text.lower()) if word in _WORDS}
    return values.union(*((*figure.values, *figure.parts) for figure in figures(text) if not figure.in_name))


def scales(text: str) -> set[int]:
    """The powers of ten that a heading such as "in millions" or "$m" puts on the bare figures under it."""
    named = {_SCALES[found[found.lastindex or 0].lower()] for found in _IN_UNITS.finditer(text)}
    return named | ({3} if re.search(r"['’(]000s?\b", text) else set())


def spelled(text: str) -> list[Decimal]:
    values = []
    for phrase in _SPELLED.findall(text.lower()):
        total = part = 0
        for number in (_WORDS[word] for word in re.findall("[a-z]+", phrase) if word != "and"):
            if number >= 1000:
                total, part = total + (part or 1) * number, 0
            else:
                part = (part or 1) * 100 if number == 100 else part + number
        values.append(Decimal(total + part))
    return values


def _figure(found: re.Match[str], text: str) -> Figure:
    digits, before = found["digits"], text[max(0, found.start() - 20) : found.start()]
    joined = re.sub(r"[^\d.,]", "", digits)
    readings = [joined.replace(",", "")] if _POINT.fullmatch(joined) else []
    readings += [joined.replace(".", "").replace(",", ".")] if _COMMA.fullmatch(joined) else []
    plain = [Decimal(reading) for reading in readings if len(reading) <= _MAX_DIGITS]
    in_row = re.search(r"\S,$", before) or re.match(r",\S", text[found.end() : found.end() + 2])
    listed = in_row or joined != digits or not _POINT.fullmatch(joined)
    pieces = (
        re.split(r"[^\d.]" if digits.count(".") < 2 or "," in digits else r"\.", digits) if listed else []
    )
    parts = [Decimal(piece) for piece in pieces if _POINT.fullmatch(piece)]
    values, scale = plain, (found["scale"] or "").lower()
    if power := found["power"] or (found["raised"] or "").translate(_RAISED):
        # A raised digit may only be a footnote's mark, so the bare number counts among the parts.
        with suppress(InvalidOperation):
            values, parts = [value ** int(power) for value in plain], plain
    elif scale:
        values, parts = [value.scaleb(_SCALES[scale]) for value in plain], plain
    hedged = bool(_HEDGE.search(before))
    shown = (plain[0].normalize() if hedged and "." not in readings[0] else plain[0]) if plain else Decimal(0)
    return Figure(
        text=found[0],
        values=tuple(values),
        parts=tuple(parts),
        step=Decimal(1).scaleb(int(shown.as_tuple().exponent)) / shown if shown else Decimal(0),
        rounded=hedged or len(scale) > 1,
        in_name=bool(_NAME.search(before)),
        percent=bool(_PERCENT.match(text, found.end())),
    )
