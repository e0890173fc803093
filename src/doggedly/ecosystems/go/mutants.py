"""Wrong versions of Go. They leave no variable unused, and pass the checks that `go test` runs first."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from doggedly.ecosystems.common.mutants import Candidate, Mutator, core, statements_of, wrong_value
from doggedly.ecosystems.common.tree import Node, dotted
from doggedly.ecosystems.go import nodes

_NUMBERS = {
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in ("", "8", "16", "32", "64")),
    *("float32", "float64", "byte", "rune", "time.Duration"),
}
_MESSAGES = {"panic", "errors.New", "fmt.Errorf", "errors.Errorf", "errors.Wrap", "errors.Wrapf"}
_EFFECTS = ("expression_statement", "assignment_statement", "inc_statement", "dec_statement")


class GoMutator(Mutator):
    numbers = ("int_literal", "float_literal")
    strings = ("interpreted_string_literal", "raw_string_literal")

    @cached_property
    def _underlying(self) -> dict[str, Node]:
        declarations = (node for node in self.root.parts if node.type == "type_declaration")
        return {spec["name"].text: spec["type"] for node in declarations for spec in node.parts}

    def is_arid(self, node: Node) -> bool:
        if node.parent.type == "argument_list":
            callee = dotted(node.parent.parent)
            capacity = callee == "make" and (
                node.parent.first.type == "map_type" or node in node.parent.parts[2:]
            )
            if capacity or callee in _MESSAGES:
                return True
        if node.type in ("var_spec", "assignment_statement") and (node["name"] or node["left"]).text == "_":
            return True
        returned = node.parent.parts if node.parent.parent.type == "return_statement" else []
        if node in returned[:-1] and (returned[-1].type == "false" or _is_error(returned[-1])):
            return True  # beside an error or a false `ok`, nobody looks at the other values
        return node.field == "type" or super().is_arid(node)

    def values(self, node: Node) -> Iterator[Candidate]:
        if node.type != "return_statement":
            return
        types, values = nodes.result_types(node.inside(*nodes.FUNCTIONS)), node.first.parts
        if len(values) == 1 and len(types) > 1:
            yield from self._passed_on(values[0], types)
        if len(values) != len(types) or not values:
            return
        if types[-1].text == "error" and _is_error(values[-1]):
            forgotten = f"func(error) error {{ return nil }}({values[-1].text})"
            yield Candidate(values[-1].start, values[-1].end, forgotten, "value", "no error returned")
            return
        for value, kind in zip(values, types, strict=True):
            if (new := self._altered(value.text, kind)) and not self.is_arid(value):
                yield wrong_value(value, new)

    def _passed_on(self, call: Node, types: list[Node]) -> Iterator[Candidate]:
        if (first := self._altered("v0", types[0])) and not any("\n" in kind.text for kind in types):
            given = ", ".join(f"v{n} {kind.text}" for n, kind in enumerate(types))
            results = ", ".join(kind.text for kind in types)
            rest = ", ".join(f"v{n}" for n in range(1, len(types)))
            yield wrong_value(call, f"func({given}) ({results}) {{ return {first}, {rest} }}({call.text})")

    def _altered(self, value: str, declared: Node) -> str | None:
        kind, name = self._underlying.get(declared.text, declared), declared.text
        if kind.text == "bool":
            return f"!({value})"
        if kind.text in _NUMBERS:
            return f"({value}) + 1"
        if kind.text == "string":
            return f'({value}) + "X"'
        if kind.type == "slice_type" and "\n" not in name:
            longer = f"append(v[:len(v):len(v)], make({name}, 1)...)"
            return f"func(v {name}) {name} {{ if len(v) > 1 {{ return v[1:] }}; return {longer} }}({value})"
        return None

    def can_drop(self, node: Node) -> bool:
        if node.type not in _EFFECTS or node.parent.type != "statement_list":
            return False
        # A function with results has to end in a `return` or a panic.
        ends = dotted(core(node)) == "panic" and node.parent.parent.field != "consequence"
        return not ends or not node.inside(*nodes.FUNCTIONS)["result"]

    def can_swap(self, node: Node, operator: str) -> bool:
        if operator in ("&&", "||"):
            # `go vet` refuses `a == 1 && a == 2`.
            compared = [
                part["left"].text
                for part in node.find("binary_expression")
                if part["operator"].text in ("==", "!=")
            ]
            return len(compared) == len(set(compared))
        if operator in ("+", "+=") and any(_is_string(core(node[side])) for side in ("left", "right")):
            return False
        return super().can_swap(node, operator)

    def is_fixed(self, literal: Node) -> bool:
        """The next number is often the next case, key or alternative, which may not come twice."""
        user = literal.parent.parent
        is_key = user.type == "keyed_element" and literal.parent is user.first
        is_alternative = literal.parent["operator"].text in ("==", "!=") and not self.can_swap(
            user, user["operator"].text
        )
        return literal.type in self.numbers and (is_key or is_alternative or user.type == "expression_case")


@lru_cache(maxsize=16)
def _declared_strings(function: Node) -> set[str]:
    declared = (
        part for part in function.find("parameter_declaration", "var_spec") if part["type"].text == "string"
    )
    return {name.text for part in declared for name in nodes.names(part)}


def _is_string(value: Node) -> bool:
    if value.type == "call_expression":
        return dotted(value).rpartition(".")[2] in ("string", "String", "Sprintf", "Error", "Itoa")
    whole = value["operand"] if value.type == "slice_expression" else value
    return whole.text in _declared_strings(value.inside(*nodes.FUNCTIONS))


def _is_error(value: Node) -> bool:
    """Whether it is surely not nil."""
    name = dotted(value)
    if name in _MESSAGES or value.type in ("unary_expression", "composite_literal"):
        return True
    if value.type != "call_expression" and name.rpartition(".")[2].startswith(("Err", "EOF")):
        return True
    branch = value.inside("if_statement")
    guarded = f"{value.text} != nil" in branch["condition"].text and value.parent.parent in statements_of(
        branch["consequence"]
    )
    return guarded or (name.startswith("err") and name[3:4].isupper())
