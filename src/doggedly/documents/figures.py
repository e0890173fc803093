"""Reading the figures in a text by value, and checking a sentence's figures against its quotes.

"1,200", "1200" and "1.2 thousand" are one figure.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from itertools import permutations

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

CONSTANTS = frozenset(map(Decimal, (1, 7, 8, 12, 24, 52, 60, 100, 365, 1000, 1024, 3600, 1_000_000)))
"""What a calculation may use without a source, to change a unit."""

_OPERATIONS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ENGLISH = re.compile(r"\b(?:the|are|were|and|with)\b")
_MAX_EXPRESSION = 500
_FEW_OPERANDS, _MANY_OPERANDS = 3, 10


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
    """Return every value that a source's text can be said to give, in digits or in English words."""
    values = set(spelled(text)) | {Decimal(month.lastindex or 0) for month in _MONTH.finditer(text)}
    values |= {Decimal(_WORDS[word]) for word in re.findall("[a-z]+", text.lower()) if word in _WORDS}
    return values.union(*((*figure.values, *figure.parts) for figure in figures(text) if not figure.in_name))


def scales(text: str) -> set[int]:
    """Return the powers of ten that a heading such as "in millions" or "$m" puts on the figures under it."""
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


@dataclass(frozen=True)
class Calculation:
    expression: str
    value: Decimal

    def __str__(self) -> str:
        result = round(self.value, 4) if 1 <= abs(self.value) < 10**20 else Decimal(f"{self.value:.5g}")
        exactly = "=" if result == self.value else "≈"
        return f"{self.expression.replace('*', '×').replace('/', '÷')} {exactly} {result.normalize():f}"


@dataclass(frozen=True)
class Account:
    missing: list[str]
    """The figures that nothing accounts for, as they are written."""
    calculations: list[Calculation]


def account(text: str, quotes: Sequence[str], *, setting: str = "", declared: Sequence[str] = ()) -> Account:
    """Check that each figure in a sentence is in its quotes, or follows by arithmetic from those that are.

    `setting` has figures that may be repeated, such as a title's year. `declared` is the writer's sums.
    """
    evidence = "\n".join([*quotes, setting])
    known, written = stated(evidence), {(figure.text, figure.in_name) for figure in figures(evidence)}
    powers = scales(evidence)
    known |= {value.scaleb(power) for value in known for power in powers}
    own, missing = figures(text), []
    if _ENGLISH.search(text):  # There, 3,190 is never 3.19.
        own = [replace(figure, values=figure.values[:1]) for figure in own]
    used: list[Calculation] = []
    for figure in own:
        if (figure.text, figure.in_name) in written or _is_given(figure, known):
            continue
        repeated = [each.values[0] for each in own if known.intersection(each.values) and not each.in_name]
        options = [
            *_declared_calculations(declared, known, len(quotes)),
            *_undeclared_calculations(figure, repeated, quotes, used),
        ]
        if found := next((each for each in options if _matches_figure(each, figure, powers)), None):
            used.append(found)
        else:
            missing.append(figure.text)
    return Account(list(dict.fromkeys(missing)), list(dict.fromkeys(used)))


def evaluate(expression: str) -> tuple[Decimal, list[Decimal]]:
    """Work out + - * / on numbers, and return the value and those numbers. Anything else is a ValueError."""
    operands: list[Decimal] = []

    def value(node: ast.expr) -> Decimal:
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            operands.append(Decimal(str(node.value)))
            return operands[-1]
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -value(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATIONS:
            return _OPERATIONS[type(node.op)](value(node.left), value(node.right))
        raise ValueError(f"`{expression}` has more than numbers and + - * /")

    if len(expression) > _MAX_EXPRESSION:
        raise ValueError("the expression is too long")
    try:
        result = value(ast.parse(expression, mode="eval").body)
    except (SyntaxError, ArithmeticError, RecursionError):
        raise ValueError(f"`{expression}` cannot be worked out") from None
    if not result.is_finite():
        raise ValueError(f"`{expression}` is too large")
    return result, operands


def _matches_figure(calculation: Calculation, figure: Figure, powers: set[int]) -> bool:
    return any(figure.is_rounding_of(calculation.value.scaleb(power)) for power in (0, *powers))


def _is_given(figure: Figure, known: set[Decimal]) -> bool:
    if known.intersection(figure.values) or (len(figure.parts) > 1 and known.issuperset(figure.parts)):
        return True
    return figure.rounded and any(map(figure.is_rounding_of, known))


def _declared_calculations(
    expressions: Sequence[str], known: set[Decimal], quotes: int
) -> Iterator[Calculation]:
    """Yield the sums that use only quoted figures, earlier results, constants and their own term count."""
    known = set(known)
    for given in expressions:
        expression = given.partition("=")[0].translate(str.maketrans("×÷−", "*/-", ",")).strip()
        with suppress(ValueError):
            value, operands = evaluate(expression)
            free = CONSTANTS | {Decimal(len(operands) - 1), Decimal(quotes)}
            if known.intersection(operands) and (known | free).issuperset(operands):
                known.add(abs(value))
                yield Calculation(expression, value)


def _undeclared_calculations(
    figure: Figure, repeated: list[Decimal], quotes: Sequence[str], earlier: Sequence[Calculation]
) -> Iterator[Calculation]:
    """Yield the few sums that need no declaring. Among many numbers, some pair gives any short figure."""
    columns = [_operands(quote) for quote in quotes]
    cited = [value for column in columns for value in column]
    limit = _MANY_OPERANDS if 0 < figure.step < Decimal("0.01") else _FEW_OPERANDS
    results = [abs(each.value) for each in earlier]
    for pool in (repeated, cited):
        if len(set(pool)) <= (limit if pool is cited else max(limit, 4)):
            yield from _pairs(list(dict.fromkeys([*pool, *results])), percent=figure.percent)
    # What the sentence repeats, or the same place in each quote, as in a table's column.
    for terms in (repeated, *zip(*columns, strict=False), cited if limit == _MANY_OPERANDS else ()):
        if 2 <= len(terms) <= 50:
            total = " + ".join(f"{term:f}" for term in terms)
            yield from _calculations(total, f"({total}) / {len(terms)}")


def _operands(quote: str) -> list[Decimal]:
    numbers = [figure for figure in figures(quote) if not figure.in_name]
    in_digits = [v for each in numbers for v in (each.parts if len(each.parts) > 1 else each.values[:1])]
    return in_digits + [value for value in spelled(quote) if value > 1]


def _pairs(pool: Sequence[Decimal], *, percent: bool) -> Iterator[Calculation]:
    for first, second in permutations(pool, 2):
        a, b = f"{first:f}", f"{second:f}"
        if percent:
            yield from _calculations(f"{a} / {b} * 100", f"({a} - {b}) / {b} * 100")
        if first > second:
            yield from _calculations(f"{a} - {b}", f"{a} + {b}")
            yield from () if percent else _calculations(f"{a} / {b}", f"{a} * {b}")


def _calculations(*expressions: str) -> Iterator[Calculation]:
    for expression in expressions:
        with suppress(ValueError):
            yield Calculation(expression, evaluate(expression)[0])
