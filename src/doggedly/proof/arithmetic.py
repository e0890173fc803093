"""Whether each figure in a sentence is in its quotes, or follows by arithmetic from those that are."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import permutations

from doggedly.proof.figures import Figure, figures, scales, spelled, stated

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
_FEW, _MANY = 3, 10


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
    """`setting` has figures that may be repeated, such as a title's year. `declared` is the writer's sums."""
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
        options = [*_declared(declared, known, len(quotes)), *_obvious(figure, repeated, quotes, used)]
        if found := next((each for each in options if _gives(each, figure, powers)), None):
            used.append(found)
        else:
            missing.append(figure.text)
    return Account(list(dict.fromkeys(missing)), list(dict.fromkeys(used)))


def evaluate(expression: str) -> tuple[Decimal, list[Decimal]]:
    """The value of + - * / on numbers, and those numbers. Raises ValueError for anything else."""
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


def _gives(calculation: Calculation, figure: Figure, powers: set[int]) -> bool:
    return any(figure.is_rounding_of(calculation.value.scaleb(power)) for power in (0, *powers))


def _is_given(figure: Figure, known: set[Decimal]) -> bool:
    if known.intersection(figure.values) or (len(figure.parts) > 1 and known.issuperset(figure.parts)):
        return True
    return figure.rounded and any(map(figure.is_rounding_of, known))


def _declared(expressions: Sequence[str], known: set[Decimal], quotes: int) -> Iterator[Calculation]:
    """Those that use only the quotes' figures, earlier results, constants, and a count of their own terms."""
    known = set(known)
    for given in expressions:
        expression = given.partition("=")[0].translate(str.maketrans("×÷−", "*/-", ",")).strip()
        with suppress(ValueError):
            value, operands = evaluate(expression)
            free = CONSTANTS | {Decimal(len(operands) - 1), Decimal(quotes)}
            if known.intersection(operands) and (known | free).issuperset(operands):
                known.add(abs(value))
                yield Calculation(expression, value)


def _obvious(
    figure: Figure, repeated: list[Decimal], quotes: Sequence[str], earlier: Sequence[Calculation]
) -> Iterator[Calculation]:
    """Sums that need no declaring. Among many numbers some pair gives any short figure, so those are few."""
    columns = [_operands(quote) for quote in quotes]
    cited = [value for column in columns for value in column]
    limit = _MANY if 0 < figure.step < Decimal("0.01") else _FEW
    results = [abs(each.value) for each in earlier]
    for pool in (repeated, cited):
        if len(set(pool)) <= (limit if pool is cited else max(limit, 4)):
            yield from _pairs(list(dict.fromkeys([*pool, *results])), percent=figure.percent)
    # What the sentence repeats, or the same place in each quote, as in a table's column.
    for terms in (repeated, *zip(*columns, strict=False), cited if limit == _MANY else ()):
        if 2 <= len(terms) <= 50:
            total = " + ".join(f"{term:f}" for term in terms)
            yield from _worked(total, f"({total}) / {len(terms)}")


def _operands(quote: str) -> list[Decimal]:
    numbers = [figure for figure in figures(quote) if not figure.in_name]
    in_digits = [v for each in numbers for v in (each.parts if len(each.parts) > 1 else each.values[:1])]
    return in_digits + [value for value in spelled(quote) if value > 1]


def _pairs(pool: Sequence[Decimal], *, percent: bool) -> Iterator[Calculation]:
    for first, second in permutations(pool, 2):
        a, b = f"{first:f}", f"{second:f}"
        if percent:
            yield from _worked(f"{a} / {b} * 100", f"({a} - {b}) / {b} * 100")
        if first > second:
            yield from _worked(f"{a} - {b}", f"{a} + {b}")
            yield from () if percent else _worked(f"{a} / {b}", f"{a} * {b}")


def _worked(*expressions: str) -> Iterator[Calculation]:
    for expression in expressions:
        with suppress(ValueError):
            yield Calculation(expression, evaluate(expression)[0])
