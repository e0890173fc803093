"""Wrong versions of JavaScript."""

from collections.abc import Iterator

from doggedly.ecosystems.common.mutants import (
    ALTERED,
    UNALTERABLE,
    Candidate,
    Mutator,
    core,
    is_cache,
    wrong_value,
)
from doggedly.ecosystems.common.tree import NOTHING, Node, dotted
from doggedly.ecosystems.javascript import nodes

# Types are known only at run time, so the choice of a wrong value is made there.
# `$any` and its like are where TypeScript needs annotations.
WRONG_VALUE = " ".join(
    """
    (function $generic(value$given)$given {
      function other(v$any, deep$any)$any {
        if (v === null || v === undefined) return deep ? "X" : v;
        if (typeof v === "boolean") return !v;
        if (typeof v === "number") return v + 1;
        if (typeof v === "string") return v + "X";
        if (!deep || typeof v !== "object") return v;
        if (v instanceof Promise) return v.then(wrong);
        if (Array.isArray(v)) return v.length > 1 ? v.slice(1) : v.concat([v.length ? v[0] : 0]);
        var parent = Object.getPrototypeOf(v), keys = Object.keys(v), copy$any = {}, differs = !keys.length;
        if ((parent && Object.getPrototypeOf(parent)) || v.$$typeof) return v;
        keys.forEach(function (k) { copy[k] = other(v[k], false); differs = differs || copy[k] !== v[k]; });
        return !differs ? v : keys.length ? copy : { X: 0 };
      }
      function wrong(v$any)$any {
        var w = other(v, true);
        if (w === v || w !== w) throw new TypeError("$message");
        try {
          var host$any = globalThis, file = host.process.env.$variable;
          var fs = file && host.process.getBuiltinModule("fs");
          if (!fs.existsSync(file)) fs.writeFileSync(file, JSON.stringify(v) + "\\n" + JSON.stringify(w));
        } catch (error) {}
        return w;
      }
      return wrong(value);
    })
    """.replace("$message", UNALTERABLE)
    .replace("$variable", ALTERED)
    .split()
)
_UNALTERABLE = (
    *nodes.FUNCTIONS,
    "class",
    "this",
    "new_expression",
    "regex",
    "jsx_element",
    "jsx_self_closing_element",
)
_USES_RESULT = {"map", "flatMap", "filter", "find", "findIndex", "some", "every", "reduce", "replace", "then"}
_EFFECTS = (
    "call_expression",
    "assignment_expression",
    "augmented_assignment_expression",
    "update_expression",
)
_COMPUTED = ("call_expression", "binary_expression", "ternary_expression", "await_expression")


class JavaScriptMutator(Mutator):
    numbers = ("number",)
    strings = ("string", "template_string")
    never = "[].length"
    wrapper = WRONG_VALUE.replace("$generic", "").replace("$given", "").replace("$any", "")

    def is_arid(self, node: Node) -> bool:
        if node.type == "arguments":  # the text of an error
            return dotted(node.parent).endswith(("Error", "Exception")) or dotted(node.parent) == "Symbol"
        return node.parent.type == "throw_statement" or node.type == "decorator" or super().is_arid(node)

    def values(self, node: Node) -> Iterator[Candidate]:
        value = NOTHING
        if node.type == "return_statement":
            is_used = _result_is_used(node.inside(*nodes.FUNCTIONS)) or _is_an_answer(node)
            value = node.first if is_used else NOTHING
        elif node.type == "arrow_function" and node["body"].type != "statement_block":
            value = node["body"] if _result_is_used(node) else NOTHING
        elif node.type == "yield_expression" and not node.child("*"):
            value = node.first
        elif node.type in ("variable_declarator", "assignment_expression") and node.inside(*nodes.FUNCTIONS):
            target, assigned = node["name"] or node["left"], node["value"] or node["right"]
            if (
                assigned.type in _COMPUTED
                and not target.type.endswith("_pattern")
                and not is_cache(target.text)
            ):
                value = assigned
        if value and value.bare.type not in _UNALTERABLE and not self.is_arid(value):
            yield wrong_value(value, f"{self.wrapper}(({value.text}))")

    def can_drop(self, node: Node) -> bool:
        if node.type == "throw_statement":
            return True
        if node.type != "expression_statement" or not node.inside(*nodes.FUNCTIONS):
            return False
        action = core(node)
        defines = action["right"].type in nodes.FUNCTIONS or action["function"].bare.type in nodes.FUNCTIONS
        return action.type in _EFFECTS and action["function"].type != "super" and not defines

    def dropped(self, statement: Node) -> str:
        return f"{{ if ({self.never}) {{ {statement.text} }} }}"

    def can_swap(self, node: Node, operator: str) -> bool:
        return super().can_swap(node, operator) and not is_cache(node["left"].text)

    def constant(self, node: Node) -> str | None:
        if node.type == "regex":
            return f"/{node['pattern'].text}X/{node['flags'].text}"
        return super().constant(node)

    def must_stay(self, literal: Node) -> bool:
        user = literal.parent
        if user.type == "arguments":
            return dotted(user.parent) in (
                "require",
                "import",
                "setTimeout",
                "setInterval",
                "Object.defineProperty",
            )
        names_member = literal.field in ("key", "name", "index") and literal.type != "number"
        return names_member or literal.field == "arguments" or user["left"].text.startswith("typeof ")


def _result_is_used(function: Node) -> bool:
    """Nobody looks at what most callbacks return, and only at the sign of what a comparator does."""
    user = nodes.holder_of(function)
    return user.type != "arguments" or dotted(user.parent).rpartition(".")[2] in _USES_RESULT


def _is_an_answer(statement: Node) -> bool:
    """A callback's last `return` is no early exit. One like `return res.send()` is only a habit."""
    function = statement.parent.parent
    if function.type not in nodes.FUNCTIONS or statement is not statement.parent.last:
        return False
    given = {name.text for part in function.all("parameters", "parameter") for name in part.walk()}
    replies = any(dotted(call).partition(".")[0] in given for call in statement.find("call_expression"))
    return not replies and not dotted(nodes.holder_of(function).parent).endswith(("sort", "toSorted"))
