"""Wrong versions of Python."""

import ast
from collections.abc import Collection, Iterator
from functools import lru_cache

from doggedly.ecosystems.common import mutants
from doggedly.ecosystems.common.mutants import Candidate, is_cache, quoted, replaced
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import Def, Module, last_name
from doggedly.ecosystems.python.syntax import dotted

# Types are known only at run time, so the choice of a wrong value is made there. Builtins are reached through
# `b` because the module may have names such as `list` of its own. The error is one that `except Exception`
# lets through, so that it is seen as a crash.
_WRONG_VALUE = " ".join(
    f"""
    (lambda value, b=__import__('builtins'), other=lambda other, b, v, deep: (lambda t:
        (not v) if t == 'bool'
        else v + 1 if t in ('int', 'float', 'complex', 'Decimal', 'Fraction')
        else v + 'X' if t == 'str'
        else v + b'X' if t in ('bytes', 'bytearray')
        else v if not deep
        else 'X' if v is None
        else (v[1:] if v[1:] else v + (v or [0])) if t == 'list'
        else (b.tuple([other(other, b, x, False) for x in v]) or (0,)) if t == 'tuple'
        else (v | {{'X'}}) if t in ('set', 'frozenset')
        else ({{k: other(other, b, x, False) for k, x in v.items()}} or {{'X': 0}}) if t == 'dict'
        else v)(b.type(v).__name__):
      (lambda new: (x for x in ()).throw(b.BaseException('{mutants.UNALTERABLE}'))
        if new is value or new == value else new)(other(other, b, value, True)))
    """.split()
)
_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.In: "in", ast.NotIn: "not in", ast.Is: "is", ast.IsNot: "is not", ast.And: "and", ast.Or: "or",
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.LShift: "<<", ast.RShift: ">>",
}  # fmt: skip
_NEGATIONS = {"in": "not in", "not in": "in", "is": "is not", "is not": "is", **mutants.NEGATIONS}
_SWAPS = {"and": "or", "or": "and"} | _NEGATIONS | mutants.BOUNDARIES | mutants.ARITHMETIC | mutants.UPDATES
_ABOUT_THE_MACHINE = ("__name__", "sys.version_info", "sys.platform", "os.name", "TYPE_CHECKING")
_TAKES_NAMES = {
    "getattr",
    "setattr",
    "hasattr",
    "cast",
    "import_module",
    "encode",
    "decode",
    "open",
    "namedtuple",
}
_SEQUENCES = ast.JoinedStr | ast.List | ast.Tuple | ast.ListComp | ast.Set
_COMPUTED = ast.Call | ast.BinOp | ast.IfExp | ast.Await | ast.ListComp | ast.DictComp | ast.Subscript
_Branch = ast.If | ast.IfExp | ast.While


class Mutator:
    def __init__(self, module: Module) -> None:
        self._module = module

    def candidates(self, lines: Collection[int]) -> Iterator[Candidate]:
        def passed_over(node: ast.AST) -> bool:
            if isinstance(node, ast.stmt):
                first = nodes.first_line(node) if isinstance(node, ast.ClassDef | Def) else node.lineno
                if not any(line in lines for line in range(first, (node.end_lineno or first) + 1)):
                    return True
            return nodes.is_inert(self._module, node) or self._is_arid(node)

        for node in nodes.walk(self._module.tree, passed_over):
            yield from self._values(node)
            yield from self._conditions(node)
            yield from self._operators(node)
            if isinstance(node, ast.Constant | ast.JoinedStr) and (new := self._constant(node)):
                yield Candidate(
                    *self._span(node), new, "constant", mutants.told(self._module.code(node), new)
                )
            if isinstance(node, ast.stmt) and self._can_drop(node):
                code = self._module.code(node)
                nothing = "(" + "\n" * code.count("\n") + ")"
                yield Candidate(*self._span(node), nothing, "statement", f"without {quoted(code)}")

    def _span(self, node: nodes.Located) -> tuple[int, int]:
        return self._module.start(node), self._module.end(node)

    def _function(self, node: ast.AST) -> Def | None:
        return next((above for above in self._module.ancestors(node) if isinstance(above, Def)), None)

    def _is_arid(self, node: ast.AST) -> bool:
        above = self._module.parent(node)
        if isinstance(above, ast.Raise | ast.JoinedStr) or isinstance(node, ast.Assert):
            return True
        if isinstance(above, ast.Call) and last_name(above).endswith(("Error", "Exception", "Warning")):
            return True
        if isinstance(node, ast.If):
            only_logs = not node.orelse and all(_logs(statement) for statement in node.body)
            return only_logs or nodes.is_main_guard(node)
        if isinstance(node, ast.keyword):
            return mutants.is_arid_name(node.arg or "")
        if isinstance(node, Def):
            return node.name in ("__hash__", "__del__", "__length_hint__")
        names = [dotted(target) for target in nodes.targets(node)]
        if any(mutants.is_arid_name(name) or (name[:2] == name[-2:] == "__") for name in names):
            return True
        return _logs(node) or (bool(names) and self._is_message(node, names[0]))

    def _is_message(self, assignment: ast.AST, name: str) -> bool:
        """Whether the variable is read only to be raised or logged."""
        function = self._function(assignment)
        uses = [
            part
            for part in (ast.walk(function) if function and name.lower().endswith(("msg", "message")) else ())
            if isinstance(part, ast.Name) and part.id == name and isinstance(part.ctx, ast.Load)
        ]
        return bool(uses) and all(
            any(isinstance(above, ast.Raise) or _logs(above) for above in self._module.ancestors(use))
            for use in uses
        )

    def _values(self, node: ast.AST) -> Iterator[Candidate]:
        found: list[tuple[ast.expr | None, str]] = []
        value = getattr(node, "value", None)
        if isinstance(node, ast.Return | ast.Yield):
            found.append((value, "return value" if isinstance(node, ast.Return) else "yielded value"))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(value, _COMPUTED):
            target = self._module.code(nodes.targets(node)[0])
            if self._function(node) and not is_cache(target) and target != "_":
                found.append((value, f"value for {quoted(target)}"))
        # An object cannot be altered, but what it is made from can.
        if isinstance(node, ast.Return) and isinstance(value, ast.Call) and _makes_object(value):
            given = [*value.args, *(keyword.value for keyword in value.keywords if keyword.arg)]
            found += [(part, f"value for {quoted(self._module.code(part))}") for part in given[:2]]
        for part, what in found:
            if part and self._can_alter(part):
                new = f"{_WRONG_VALUE}(({self._module.code(part)}))"
                yield Candidate(*self._span(part), new, "value", f"a wrong {what}")

    def _can_alter(self, value: ast.expr) -> bool:
        if isinstance(value, ast.Lambda | ast.GeneratorExp | ast.Starred) or _makes_object(value):
            return False
        if isinstance(value, ast.Constant) and value.value is None:
            return _has_result(self._function(value) or value)
        return dotted(value) not in ("self", "cls", "NotImplemented") and not self._is_arid(value)

    def _conditions(self, node: ast.AST) -> Iterator[Candidate]:
        tests = [node.test] if isinstance(node, _Branch) else getattr(node, "ifs", [])
        for test in tests:
            code = self._module.code(test)
            if isinstance(test, ast.Constant) or is_cache(code) or _about_the_machine(test):
                continue
            versions = {} if isinstance(node, ast.While) else {"negated": f"(not ({code}))"}
            versions["always false"] = f"(({code}) and False)"
            if getattr(node, "orelse", None) or isinstance(node, ast.comprehension):
                versions |= {} if isinstance(node, ast.While) else {"always true": f"(({code}) or True)"}
            for how, new in versions.items():
                yield Candidate(*self._span(test), new, "condition", f"{quoted(code)} {how}")

    def _operators(self, node: ast.AST) -> Iterator[Candidate]:
        for left, old in self._infixes(node):
            start = _next_token(self._module.text.source, self._module.end(left))
            if old in _SWAPS and self._module.text.source.startswith(old, start):
                yield Candidate(start, start + len(old), _SWAPS[old], "operator", replaced(old, _SWAPS[old]))

    def _infixes(self, node: ast.AST) -> list[tuple[ast.expr, str]]:
        """Each operator that is worth changing, with the operand before it."""
        if isinstance(node, ast.BoolOp):
            return [(value, _SYMBOLS[type(node.op)]) for value in node.values[:-1]]
        if isinstance(node, ast.BinOp) and not _has_sequence(node):
            return [(node.left, _SYMBOLS.get(type(node.op), ""))]
        if isinstance(node, ast.AugAssign) and not _has_sequence(node.value) and not self._steers_loop(node):
            return [(node.target, _SYMBOLS.get(type(node.op), "") + "=")]
        if not isinstance(node, ast.Compare) or _about_the_machine(node):
            return []
        found = [
            (left, _SYMBOLS[type(op)])
            for left, op in zip([node.left, *node.comparators], node.ops, strict=False)
        ]
        branch = self._module.parent(node)
        if isinstance(branch, _Branch) and branch.test is node:
            return [pair for pair in found if pair[1] not in _NEGATIONS and not self._clamps(branch, node)]
        return found

    def _clamps(self, branch: _Branch, test: ast.Compare) -> bool:
        """In `if x > top: x = top` it makes no difference which way the boundary goes."""
        result = branch.body if isinstance(branch, ast.IfExp) else getattr(branch.body[0], "value", None)
        sides = map(self._module.code, [test.left, *test.comparators])
        return isinstance(result, ast.expr) and self._module.code(result) in sides

    def _steers_loop(self, statement: ast.stmt) -> bool:
        """Without it the loop would never end, and a time-out shows nothing."""
        names = {dotted(target) for target in nodes.targets(statement)}
        tests = [loop.test for loop in self._module.ancestors(statement) if isinstance(loop, ast.While)]
        return bool(names) and any(
            isinstance(test, ast.Constant) or names.intersection(map(dotted, ast.walk(test)))
            for test in tests
        )

    def _constant(self, node: ast.Constant | ast.JoinedStr) -> str | None:
        above, code = self._module.parent(node), self._module.code(node)
        value = node.value if isinstance(node, ast.Constant) else ""
        if isinstance(above, ast.Return | ast.While | ast.Expr) or (above and _about_the_machine(above)):
            return None
        if isinstance(value, bool):
            return str(not value)
        if isinstance(value, int | float):
            return repr(value + 1) if abs(value) < 1e9 else None
        names_something = isinstance(above, ast.Subscript) or (
            isinstance(above, ast.Call) and last_name(above) in _TAKES_NAMES
        )
        if isinstance(value, str | bytes) and not names_something:
            return code + (" 'X'" if isinstance(value, str) else " b'X'")
        return None

    def _can_drop(self, node: ast.stmt) -> bool:
        function = self._function(node)
        if function is None or self._steers_loop(node):
            return False
        if isinstance(node, ast.Expr):
            call = node.value.value if isinstance(node.value, ast.Await) else node.value
            name = dotted(call)
            return isinstance(call, ast.Call) and not mutants.is_housekeeping(name) and not is_cache(name)
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = nodes.targets(node)[0]
            if isinstance(target, ast.Name):
                return _bound_before(function, target)
            first_set = function.name == "__init__" and isinstance(target, ast.Attribute)
            return not (first_set or isinstance(target, ast.Tuple) or is_cache(self._module.code(target)))
        return isinstance(node, ast.AugAssign | ast.Raise | ast.Delete) and not nodes.is_placeholder(node)


def _logs(node: ast.AST) -> bool:
    call = node.value if isinstance(node, ast.Expr) else node
    return isinstance(call, ast.Call) and mutants.is_arid_call(dotted(call))


def _makes_object(value: ast.expr) -> bool:
    return isinstance(value, ast.Call) and (
        last_name(value).lstrip("_")[:1].isupper() or dotted(value) == "cls"
    )


@lru_cache(maxsize=16)
def _has_result(function: ast.AST) -> bool:
    """`return None` means something only in a function that can return something else."""
    results = (part.value for part in ast.walk(function) if isinstance(part, ast.Return) and part.value)
    return any(not isinstance(result, ast.Constant) or result.value is not None for result in results)


def _about_the_machine(test: ast.AST) -> bool:
    return dotted(test.left if isinstance(test, ast.Compare) else test).startswith(_ABOUT_THE_MACHINE)


def _has_sequence(node: ast.expr) -> bool:
    """Strings and lists have `+`, `*` and `%`, and would only crash on the others."""
    waiting = [node]
    while waiting:
        part = waiting.pop()
        if isinstance(part, ast.BinOp):
            waiting += [part.left, part.right]
        elif isinstance(part, _SEQUENCES) or (
            isinstance(part, ast.Constant) and isinstance(part.value, str | bytes)
        ):
            return True
    return False


def _bound_before(function: Def, name: ast.Name) -> bool:
    """By an argument, or by an assignment that always runs."""
    given = any(isinstance(part, ast.arg) and part.arg == name.id for part in ast.walk(function.args))
    earlier = (statement for statement in function.body if statement.lineno < name.lineno)
    return given or any(dotted(target) == name.id for part in earlier for target in nodes.targets(part))


def _next_token(source: str, position: int) -> int:
    """Between an operand and its operator there are only spaces, comments and closing parentheses."""
    while source[position] in " \t\f\r\n\\)#":
        position = source.index("\n", position) if source[position] == "#" else position + 1
    return position
