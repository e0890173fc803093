"""Wrong versions of Python."""

from collections.abc import Iterator
from functools import lru_cache

from doggedly.ecosystems.common import mutants
from doggedly.ecosystems.common.mutants import Candidate, Mutator, is_cache, quoted, replaced, wrong_value
from doggedly.ecosystems.common.tree import Node, dotted
from doggedly.ecosystems.python import nodes
from doggedly.ecosystems.python.nodes import CONSTANTS, FUNCTION, last_name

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
        if new is value or new == value
        else (lambda os, show: (lambda file: file and not os.access(file, 0) and (lambda out: (
            os.write(out, (show(value) + chr(10) + show(new)).encode('utf-8', 'replace')), os.close(out)
          ))(os.open(file, os.O_WRONLY | os.O_CREAT)))(os.environ.get(b'{mutants.ALTERED}'))
        )(__import__('posix'), __import__('reprlib').repr) is b or new)(other(other, b, value, True)))
    """.split()
)
_NEGATIONS = {"in": "not in", "not in": "in", "is": "is not", "is not": "is", **mutants.NEGATIONS}
_SWAPS = {"and": "or", "or": "and"} | _NEGATIONS | mutants.BOUNDARIES | mutants.ARITHMETIC | mutants.UPDATES
_ABOUT_THE_MACHINE = ("__name__", "sys.version_info", "sys.platform", "os.name", "TYPE_CHECKING")
_TAKES_NAMES = {
    *("getattr", "setattr", "hasattr", "cast", "import_module", "encode", "decode", "open", "namedtuple"),
}
_SEQUENCES = ("string", "f_string", "list", "tuple", "list_comprehension", "set")
_COMPUTED = (
    *("call", "binary_operator", "conditional_expression", "await", "subscript"),
    *("list_comprehension", "dictionary_comprehension"),
)


class PythonMutator(Mutator):
    numbers = ("integer", "float")
    strings = ("string", "f_string")
    alters_twice = True

    def is_arid(self, node: Node) -> bool:
        user = nodes.user_of(node)
        if user.type in ("raise_statement", *self.strings) or node.type == "assert_statement":
            return True
        if user.type == "call" and last_name(user).endswith(("Error", "Exception", "Warning")):
            return True
        match node.type:
            case "if_statement":
                only_logs = not node["else"] and all(map(_logs, node["consequence"].parts))
                return only_logs or nodes.is_main_guard(node)
            case "keyword_argument":
                return mutants.is_arid_name(node["name"].text)
            case "function_definition":
                return node["name"].text in ("__hash__", "__del__", "__length_hint__")
        names = [dotted(target) for target in nodes.targets(node)]
        if any(mutants.is_arid_name(name) or (name[:2] == name[-2:] == "__") for name in names):
            return True
        return _logs(node) or (bool(names) and _is_message(node.inside(FUNCTION), names[0]))

    def values(self, node: Node) -> Iterator[Candidate]:
        found: list[Node] = []
        value = nodes.value_of(node)
        if node.type == "yield" and not node.child("from"):
            found.append(node.first)
        elif node.type == "return_statement":
            found.append(value)
            if _makes_object(value):  # an object cannot be altered, but what it is made from can
                named = [
                    part["value"] for part in value["arguments"].parts if part.type == "keyword_argument"
                ]
                found += [*nodes.positional(value), *named][:2]
        elif node.type == "assignment" and value.type in _COMPUTED and node.inside(FUNCTION):
            target = node["left"].text
            if not is_cache(target) and target != "_":
                found.append(value)
        for part in found:
            if part and self._can_alter(part):
                yield wrong_value(part, f"{_WRONG_VALUE}(({part.text}))")

    def _can_alter(self, value: Node) -> bool:
        if value.type in ("lambda", "generator_expression", "list_splat") or _makes_object(value):
            return False
        if value.type == "none":
            return _has_result(value.inside(FUNCTION))
        return dotted(value) not in ("self", "cls", "NotImplemented") and not self.is_arid(value)

    def conditions(self, node: Node) -> Iterator[Candidate]:
        filters = node.type == "if_clause" and node.field != "guard"
        test = node.first if filters else node["condition"]
        if not test or test.type in CONSTANTS or is_cache(test.text) or _about_the_machine(test):
            return
        versions = {"negated": f"(not ({test.text}))", "always false": f"(({test.text}) and False)"}
        if node.type == "while_statement":
            del versions["negated"]
        elif filters or node["else"]:
            versions["always true"] = f"(({test.text}) or True)"
        for how, new in versions.items():
            yield Candidate(test.start, test.end, new, "condition", f"{quoted(test.text)} {how}")

    def operators(self, node: Node) -> Iterator[Candidate]:
        for operator in node.all("operator", "operators"):
            if (old := operator.text) in _SWAPS and self.can_swap(node, old):
                yield Candidate(
                    operator.start, operator.end, _SWAPS[old], "operator", replaced(old, _SWAPS[old])
                )

    def can_swap(self, node: Node, operator: str) -> bool:
        match node.type:
            case "binary_operator":
                return not _has_sequence(node)
            case "augmented_assignment":
                return not _has_sequence(node["right"]) and not _steers_loop(node)
            case "comparison_operator":
                needless = node.field == "condition" and (operator in _NEGATIONS or _clamps(node))
                return not needless and not _about_the_machine(node)
        return node.type == "boolean_operator"

    def constant(self, node: Node) -> str | None:
        if node.type not in (*CONSTANTS, "f_string") or self.must_stay(node):
            return None
        if node.type in self.strings:
            return f"{node.text} {nodes.kind_of(node)}'X'"
        value = nodes.constant(node)
        if isinstance(value, bool):
            return None if node.parent.type.endswith("pattern") else str(not value)
        return repr(value + 1) if isinstance(value, int | float) and abs(value) < 1e9 else None

    def must_stay(self, literal: Node) -> bool:
        user = nodes.user_of(literal)
        takes_name = user.type == "subscript" or (user.type == "call" and last_name(user) in _TAKES_NAMES)
        is_whole = user.type in ("return_statement", "while_statement", "expression_statement")
        return is_whole or _about_the_machine(user) or (takes_name and literal.type in self.strings)

    def can_drop(self, node: Node) -> bool:
        if node.parent.type != "block" or not (function := node.inside(FUNCTION)):
            return False
        target = node["left"]
        match node.type:
            case "expression_statement":
                return _action(node).type == "call"
            case "assignment" if target.type == "identifier":
                return _bound_before(function, target)
            case "assignment":
                first_set = function["name"].text == "__init__" and target.type == "attribute"
                return not (first_set or target.type == "tuple" or is_cache(target.text))
            case "raise_statement":
                return not nodes.is_unfinished(node)
        return node.type in ("augmented_assignment", "delete_statement")

    def only_costs_time(self, statement: Node) -> bool:
        callee = dotted(_action(statement)) if statement.type == "expression_statement" else ""
        return mutants.is_housekeeping(callee) or is_cache(callee) or _steers_loop(statement)

    def dropped(self, statement: Node) -> str:
        return "(" + "\n" * statement.text.count("\n") + ")"


def _action(statement: Node) -> Node:
    return statement.first.first if statement.first.type == "await" else statement.first


def _logs(node: Node) -> bool:
    call = node.first if node.type == "expression_statement" else node
    return call.type == "call" and mutants.is_arid_call(dotted(call))


def _is_message(function: Node, name: str) -> bool:
    """Whether the variable is read only to be raised or logged."""
    found = function.find("identifier") if name.lower().endswith(("msg", "message")) else ()
    uses = [part for part in found if part.text == name and not nodes.is_stored(part)]
    return bool(uses) and all(
        any(above.type == "raise_statement" or _logs(above) for above in use.ancestors()) for use in uses
    )


def _makes_object(value: Node) -> bool:
    return value.type == "call" and (last_name(value).lstrip("_")[:1].isupper() or dotted(value) == "cls")


@lru_cache(maxsize=16)
def _has_result(function: Node) -> bool:
    """`return None` means something only in a function that can return something else."""
    return any(part.first.type not in ("", "none") for part in function.find("return_statement"))


def _about_the_machine(test: Node) -> bool:
    return nodes.subject(test).startswith(_ABOUT_THE_MACHINE)


def _has_sequence(node: Node) -> bool:
    """Strings and lists have `+`, `*` and `%`, and would only crash on the others."""
    operands = node.walk(lambda part: part.parent.type != "binary_operator")
    return any(part.type in _SEQUENCES for part in operands)


def _clamps(test: Node) -> bool:
    """In `if x > top: x = top` it makes no difference which way the boundary goes."""
    body = test.parent["consequence"] or test.parent["body"]
    result = nodes.value_of(body.first) if body.type == "block" else body
    return any(side.text == result.text for side in test.parts)


def _steers_loop(statement: Node) -> bool:
    """Without it the loop would never end, and a time-out shows nothing."""
    names = {dotted(target) for target in nodes.targets(statement)}
    tests = (loop["condition"] for loop in statement.ancestors() if loop.type == "while_statement")
    return bool(names) and any(
        test.type in CONSTANTS or not names.isdisjoint(["", *map(dotted, test.walk())]) for test in tests
    )


def _bound_before(function: Node, name: Node) -> bool:
    """Whether the variable is bound by an argument, or by an assignment that always runs."""
    earlier = (statement for statement in function["body"].parts if statement.line < name.line)
    bound = [
        *function["parameters"].find("parameter"),
        *(part for each in earlier for part in nodes.targets(each)),
    ]
    return any(part.text == name.text for part in bound)
