"""Wrong versions of Rust."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from doggedly.ecosystems.common.mutants import Candidate, Mutator, core, wrong_value
from doggedly.ecosystems.common.tree import NOTHING, Node, dotted

_INTEGERS = {f"{sign}{bits}" for sign in "iu" for bits in ("8", "16", "32", "64", "128", "size")}
_DIVERGING = {"panic", "unreachable", "todo", "unimplemented", "bail"}
_MESSAGES = {
    *_DIVERGING,
    "anyhow",
    "ensure",
    "expect",
    "expect_err",
    "context",
    "with_context",
    "Err",
    "map_err",
}
_LOGGING = {"info", "error", "eprintln", "eprint", "dbg"}
# Other macros have a syntax of their own, in which a literal may mean anything.
_PLAIN_MACROS = {"format", "write", "writeln", "print", "println", "vec", "matches", "format_args"}
_EFFECTS = ("call_expression", "assignment_expression", "compound_assignment_expr", "macro_invocation")
_ALTERED = {
    "bool": "!v",
    "String": 'v + "X"',
    "&str": '{ let _ = v; "X" }',
    "char": "if v == 'X' { 'Y' } else { 'X' }",
    "Ordering": "if v.is_eq() { Ordering::Less } else { v.reverse() }",
    "Vec": "{ let mut v = v; if !v.is_empty() { v.remove(0); } v }",
    **dict.fromkeys(_INTEGERS, "v.wrapping_add(1)"),
    **dict.fromkeys(("f32", "f64"), "v + 1.0"),
}


class RustMutator(Mutator):
    numbers = ("integer_literal", "float_literal")
    strings = ("string_literal", "raw_string_literal")

    def is_arid(self, node: Node) -> bool:
        if node.type == "macro_invocation" and _last_name(node) in _LOGGING:
            return True
        if node.type == "arguments":
            return _last_name(node.parent) in _MESSAGES
        if node.type == "token_tree" and node.parent.type == "macro_invocation":
            return _last_name(node.parent) not in _PLAIN_MACROS
        if node.type == "function_item":
            return node["name"].text in ("size_hint", "hash")
        if node.parent.type == "block" and _is_conditional(node):
            return True
        types = node.field in ("type", "return_type", "type_arguments", "length")
        return types or node.type in ("macro_definition", "extern_modifier") or super().is_arid(node)

    def values(self, node: Node) -> Iterator[Candidate]:
        if node.type == "function_item":
            function, results = node, _tails(node["body"])
        elif node.type == "return_expression":
            function, results = (
                node.inside("function_item", "closure_expression", "async_block"),
                _tails(node.first),
            )
        else:
            return
        kind = function["return_type"]
        if kind and not any(kind.find("abstract_type")) and "\n" not in kind.text:
            for result in results:
                if new := _altered(result, kind):
                    yield wrong_value(
                        result, f"{{ let v: {kind.text} = {result.text}; {new} }}", _shown(new, result)
                    )

    def can_drop(self, node: Node) -> bool:
        if node.type != "expression_statement" or core(node).type not in _EFFECTS:
            return False
        if _last_name(core(node)) in _DIVERGING:  # elsewhere it stands in for a value
            branch = node.parent.parent
            return branch.type == "if_expression" and not branch["alternative"]
        return core(node)["left"].text not in _declared_empty(node.inside("function_item"))

    def can_swap(self, node: Node, operator: str) -> bool:
        appends = operator in ("+", "+=") and node["right"].type == "reference_expression"
        # After a cast, `<` would open a list of type arguments.
        after_cast = operator in ("<=", ">>") and any(node["left"].find("type_cast_expression"))
        return not appends and not after_cast and super().can_swap(node, operator)

    def must_stay(self, literal: Node) -> bool:
        is_bytes = literal.type in self.strings and literal.text.startswith("b")  # its length is in its type
        if literal.type in ("true", "false") and literal.inside("match_pattern"):
            return True  # a case would be left uncovered
        is_member = literal.field == "field" or _follows_dot(literal)
        return is_bytes or is_member or literal.text == "255" or literal.parent.type == "range_pattern"


@lru_cache(maxsize=16)
def _declared_empty(function: Node) -> set[str]:
    """The variables that get their first value later."""
    return {part["pattern"].text for part in function.find("let_declaration") if not part["value"]}


def _follows_dot(token: Node) -> bool:
    """As in `pair.0` inside a macro, whose arguments are only tokens."""
    tokens = token.parent.children if token.parent.type == "token_tree" else []
    return any(part.end == token.start and part.text == "." for part in tokens[:200])


def _last_name(call: Node) -> str:
    return dotted(call).rpartition(".")[2]


def _tails(body: Node) -> Iterator[Node]:
    """The expressions whose value is that of the whole."""
    waiting = [body]
    while waiting:
        node = waiting.pop()
        if node.type in ("block", "unsafe_block", "else_clause"):
            waiting.append(node.last)
        elif node.type == "expression_statement":
            waiting.append(NOTHING if node.child(";") else node.first)
        elif node.type == "if_expression":
            waiting += [node["consequence"], node["alternative"]]
        elif node.type == "match_expression":
            waiting += [arm["value"] for arm in node["body"].parts]
        elif node and not node.type.endswith(("_item", "_declaration", "_statement")):
            leaves = node.type in ("return_expression", "loop_expression", "continue_expression")
            if not leaves and _last_name(node) not in _DIVERGING:
                yield node


def _shown(new: str, old: Node) -> str:
    """Write an expression in `v` with the code that `v` stands for."""
    if inner := re.match(r"match v \{ \w+\(v\) => \w+\((.*)\), (?:None|Err)", new):
        return f"{old.text}.map(|v| {inner[1]})"
    if "v.remove(0)" in new:
        return f"{old.text}[1..]"
    return re.sub(
        r"\bv\b", lambda _: f"({old.text})", re.sub(r"^\{ let _ = v; (.*) \}$|^let _ = v; ", r"\1", new)
    )


def _is_conditional(statement: Node) -> bool:
    """Coverage cannot tell whether this build has a statement under `#[cfg]`."""
    above = takewhile(lambda each: each is not statement, statement.parent.parts)
    attributes = takewhile(lambda each: each.type == "attribute_item", reversed([*above]))
    return any(dotted(each.first.first) == "cfg" for each in attributes)


def _type_name(kind: Node) -> str:
    if kind.type == "reference_type":
        return f"&{kind['type'].text}" if not kind.child("mutable_specifier") else ""
    return dotted(kind["type"] or kind).rpartition(".")[2] or kind.text


def _altered(result: Node, kind: Node) -> str | None:
    """An expression for a value other than `v`."""
    name, inner = _type_name(kind), kind["type_arguments"].first
    if name not in ("Option", "Result"):
        return None if result.text in ("Vec::new()", "vec![]") else _ALTERED.get(name)
    other = _ALTERED.get(_type_name(inner))
    if dotted(result) in ("None", "Err"):
        has_default = inner.type == "unit_type" or (other and _type_name(inner) != "Ordering")
        wrapped = "Some" if name == "Option" else "Ok"
        return f"let _ = v; {wrapped}(Default::default())" if has_default else None
    if other and name == "Option":
        return f"match v {{ Some(v) => Some({other}), None => None }}"
    if other:
        return f"match v {{ Ok(v) => Ok({other}), Err(e) => Err(e) }}"
    return "let _ = v; None" if dotted(result) == "Some" else None
