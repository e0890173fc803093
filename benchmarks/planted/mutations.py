"""One-line slips of the kinds that people make. Pure: source in, every possible slip out."""

import ast
import hashlib
import warnings
from dataclasses import dataclass
from functools import lru_cache

_FLIPPED = {
    ast.Eq: "!=",
    ast.NotEq: "==",
    ast.Lt: ">=",
    ast.GtE: "<",
    ast.Gt: "<=",
    ast.LtE: ">",
    ast.Is: "is not",
    ast.IsNot: "is",
    ast.In: "not in",
    ast.NotIn: "in",
}
_WRONG = {
    ast.Add: "-",
    ast.Sub: "+",
    ast.Mult: "+",
    ast.Div: "*",
    ast.FloorDiv: "%",
    ast.Mod: "//",
    ast.BitOr: "&",
    ast.BitAnd: "|",
    ast.And: "or",
    ast.Or: "and",
}
_SHORT_STRING = 8


@dataclass(frozen=True, order=True)
class Mutation:
    line: int
    kind: str
    old: str
    new: str
    """Empty when the line is deleted."""

    def apply(self, source):
        lines = source.split("\n")
        lines[self.line - 1 : self.line] = [self.new] if self.new else []
        return "\n".join(lines)


def draw(*parts):
    """A number that looks random, and is the same on every machine and Python."""
    return int(hashlib.sha256(repr(parts).encode()).hexdigest()[:12], 16)


def for_seed(source, name, seed):
    """Each line belongs either to the even seeds or to the odd ones, so the two never share a bug."""
    return [each for each in mutations(source) if draw(name, each.line) % 2 == seed % 2]


def mutations(source):
    """Some do not compile. Finding out is slow, so it is left until one is drawn."""
    tree, lines, found = ast.parse(source), source.split("\n"), set()
    for node, scope in _walk(tree, tree):
        for kind, slips in KINDS.items():
            for (line, start), (last, end), text in slips(node, scope):
                if line == last:
                    old = lines[line - 1].encode()  # columns count bytes
                    new = (old[:start] + text.encode() + old[end:]).decode()
                    found.add(Mutation(line, kind, lines[line - 1], new if new.strip() else ""))
    return sorted(each for each in found if each.old != each.new)


def compiles(source):
    with warnings.catch_warnings(action="error"):
        try:
            return compile(source, "", "exec")
        except (SyntaxError, Warning):
            return False


def _walk(node, scope):
    """Each node with its function. Places in f-strings differ between Pythons, so those are left out."""
    yield node, scope
    scope = node if isinstance(node, ast.FunctionDef) else scope
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    for child in ast.iter_child_nodes(node):
        docstring = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
        if not (docstring or child is annotation or isinstance(child, ast.JoinedStr)):
            yield from _walk(child, scope)


@lru_cache(maxsize=8)
def _within(scope):
    return [each for each, _ in _walk(scope, scope)]


def _start(node):
    return node.lineno, node.col_offset


def _end(node):
    return node.end_lineno, node.end_col_offset


def _operator(left, right, word):
    """If brackets stood between the operands, the result does not compile and is dropped."""
    return _end(left), _start(right), f" {word} "


def _another(current, choices, node):
    others = sorted(set(choices) - {current})
    return [others[draw(_start(node)) % len(others)]] if others else []


def _name(node, scope):
    if not isinstance(node, ast.Name | ast.Attribute) or not isinstance(node.ctx, ast.Load):
        return
    nodes = _within(scope)
    if isinstance(node, ast.Attribute):
        name, nearby = node.attr, [each.attr for each in nodes if isinstance(each, ast.Attribute)]
    else:
        stored = [each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]
        nearby = stored + [each.arg for each in nodes if isinstance(each, ast.arg)]
        name, nearby = node.id, nearby if node.id in nearby else []
    slips = _another(name, nearby, node)
    if len(name) > 3:
        at = 1 + draw(_start(node)) % (len(name) - 2)
        slips.append(name[:at] + name[at + 1 :])
    for slip in slips:
        yield (node.end_lineno, node.end_col_offset - len(name.encode())), _end(node), slip


def _import(node, scope):
    if isinstance(node, ast.Import | ast.ImportFrom):
        if len(node.names) == 1:
            yield _start(node), _end(node), ""
            return
        for dropped in node.names:
            kept = ", ".join(ast.unparse(alias) for alias in node.names if alias is not dropped)
            yield _start(node.names[0]), _end(node.names[-1]), kept


def _return(node, scope):
    if isinstance(node, ast.Return) and node.value and not isinstance(node.value, ast.Constant):
        start, end = _start(node), (node.lineno, node.col_offset + len("return "))
        yield start, _end(node) if isinstance(node.value, ast.Name) else end, ""


def _condition(node, scope):
    if isinstance(node, ast.Compare):
        yield _operator(node.left, node.comparators[0], _FLIPPED[type(node.ops[0])])
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield _start(node), (node.lineno, node.col_offset + len("not ")), ""
    elif isinstance(node, ast.If | ast.IfExp) and isinstance(node.test, ast.Name | ast.Attribute | ast.Call):
        yield _start(node.test), _start(node.test), "not "


def _arithmetic(node, scope):
    word = _WRONG.get(type(getattr(node, "op", None)))
    if word and isinstance(node, ast.BinOp):
        yield _operator(node.left, node.right, word)
    elif word and isinstance(node, ast.BoolOp):
        yield _operator(*node.values[:2], word)
    elif word and isinstance(node, ast.AugAssign):
        yield _operator(node.target, node.value, f"{word}=")


def _constant(node, scope):
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, bool):
        slips = [not value]
    elif isinstance(value, int):
        slips = [value + 1, value - 1]
    elif isinstance(value, str) and len(value) <= _SHORT_STRING:
        nearby = [each.value for each in _within(scope) if isinstance(each, ast.Constant)]
        slips = _another(value, [s for s in nearby if isinstance(s, str) and len(s) <= _SHORT_STRING], node)
    else:
        slips = []
    for slip in slips:
        yield _start(node), _end(node), repr(slip)


def _arguments(node, scope):
    if isinstance(node, ast.Call):
        for first, second in zip(node.args, node.args[1:], strict=False):
            if ast.dump(first) != ast.dump(second):
                yield _start(first), _end(second), f"{ast.unparse(second)}, {ast.unparse(first)}"


KINDS = {
    "name": _name,
    "import": _import,
    "return": _return,
    "condition": _condition,
    "operator": _arithmetic,
    "constant": _constant,
    "arguments": _arguments,
}
