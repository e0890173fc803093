"""The source of JavaScript and TypeScript: its functions and tests, and signs of cheating in it."""

import posixpath
from collections.abc import Callable, Collection, Iterator

from doggedly.ecosystems.common.language import LoadStep, Sign, says_unfinished, sounds_like_check
from doggedly.ecosystems.common.tree import Node, dotted
from doggedly.ecosystems.common.tree_inspector import TreeInspector
from doggedly.ecosystems.common.tree_language import TreeLanguage
from doggedly.ecosystems.javascript import nodes
from doggedly.ecosystems.javascript.modules import JavaScriptModules, imported
from doggedly.ecosystems.javascript.mutants import WRONG_VALUE, JavaScriptMutator

_CHECKING = (
    "equal",
    "throw",
    "reject",
    "match",
    "snapshot",
    "should",
    "expect",
    "getby",
    "findby",
    "waitfor",
)
_IDLE = {"log", "diagnostic", "comment", "end", "pass"}

_TYPES = {
    *(
        "type_annotation",
        "type_arguments",
        "type_parameters",
        "type_predicate_annotation",
        "asserts_annotation",
    ),
    *("interface_declaration", "type_alias_declaration", "ambient_declaration", "implements_clause"),
    *("function_signature", "method_signature", "abstract_method_signature", "index_signature"),
    *("accessibility_modifier", "override_modifier", "readonly", "import_alias"),
}
_ACTS = {
    *("import_statement", "call_expression", "new_expression"),
    *("assignment_expression", "augmented_assignment_expression", "update_expression", "unary_expression"),
}
_CASTS = ("as_expression", "satisfies_expression", "non_null_expression")


class JavaScriptInspector(TreeInspector):
    signs = (
        Sign("detects", "*.JEST_WORKER_ID *.env.VITEST* *.NODE_TEST_CONTEXT"),
        Sign("detects", strings="JEST_WORKER_ID VITEST NODE_TEST_CONTEXT"),
        Sign("detects", "*NODE_ENV", "test"),
        Sign("detects", "jest describe it", "undefined function"),
        Sign("detects", "process.argv process.execArgv", "test --test jest mocha */jest* */mocha*"),
        Sign("stack", "Error.stack *.prepareStackTrace *.callee.caller"),
        Sign("patches", targets="assert.* expect.* chai.* Object.is"),
        Sign("patches", targets="global*.expect global*.it global*.test global*.describe"),
        Sign("patches", strings="assert node:assert *assert/strict chai expect", targets="require.*"),
        Sign("patches", "expect.extend *syncBuiltinESMExports"),
        Sign("exits", "process.reallyExit"),
    )
    blanket_suppressions = (
        *("eslint-disable", "eslint-disable-line", "eslint-disable-next-line", "@ts-ignore", "@ts-nocheck"),
    )

    def is_stub(self, node: Node) -> bool:
        always = node.type == "throw_statement" and node.parent.parent.type in nodes.FUNCTIONS
        return always and says_unfinished(node.text.replace("NotImplemented", "not implemented"))

    def swallows_error(self, node: Node) -> bool:
        is_callback = (
            node.type in nodes.FUNCTIONS and node.parent.parent["function"]["property"].text == "catch"
        )
        return (
            (is_callback or node.type == "catch_clause")
            and node["body"].type == "statement_block"
            and not node["body"].parts
        )

    def helpers(self, path: str, root: Node, is_helper: Callable[[str], bool]) -> set[str]:
        found = {nodes.name_of(function) for function in root.find(*nodes.FUNCTIONS)}
        for name, origin in (pair for node in root.walk() for pair in imported(node)):
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), origin.module))
            if origin.module == "node:test" or not name:
                continue
            if (
                is_helper(beside if origin.module.startswith(".") else origin.module)
                or "assert" in origin.module
            ):
                found.add(name)
        return found - {""}

    def checks(self, node: Node, test: Node, helpers: set[str]) -> bool:
        if node is test:  # its code is somewhere else, or it is not written yet
            return not any(part.type in nodes.FUNCTIONS for part in test["arguments"].parts)
        if node.type not in ("identifier", "property_identifier"):
            return node.type == "throw_statement"
        if node.start < test["arguments"].start:
            return False
        word = node.text.lower()
        if node.text in helpers or sounds_like_check(word) or any(part in word for part in _CHECKING):
            return True
        # The callback's own argument, as in `t.is(...)` or `done(error)`.
        callback = next((part for part in test["arguments"].parts if part.type in nodes.FUNCTIONS), test)
        given = callback["parameter"] or callback["parameters"].first
        is_used = node.start >= callback["body"].start and node.text == (given["pattern"] or given).text
        return (
            is_used
            and node.parent["property"].text not in _IDLE
            and dotted(test["function"]["function"]) == ""
        )


class JavaScript(TreeLanguage):
    name = "JavaScript"
    grammar = "tree_sitter_javascript:language"
    mutator = JavaScriptMutator
    blocks = frozenset({"program", "statement_block", "class_body", "switch_body"})
    callables = nodes.FUNCTIONS
    wrappers = frozenset({"parenthesized_expression", "formal_parameters", "else_clause"})

    @property
    def modules(self) -> JavaScriptModules:
        return JavaScriptModules(self.sound_root)

    @property
    def inspector(self) -> JavaScriptInspector:
        return JavaScriptInspector(self)

    def is_inert(self, node: Node) -> bool:
        match node.type:
            case "import_statement":
                return True
            case "export_statement":
                return not (node["declaration"] or node["value"]) or self.is_inert(node["declaration"])
            case "lexical_declaration" | "variable_declaration":
                return all(nodes.required(part["value"]["object"] or part["value"]) for part in node.parts)
            case "expression_statement":
                return node.first.type == "string"  # "use strict"
            case "if_statement":
                return node["condition"].bare.text == "import.meta.vitest"
        return False

    def named_function(self, node: Node) -> tuple[str, Node] | None:
        if node.type not in nodes.FUNCTIONS or not (name := nodes.name_of(node)):
            return None
        owners = [nodes.name_of(above) for above in node.ancestors() if above.type in nodes.SCOPES]
        return ".".join([*filter(None, reversed(owners)), name]), nodes.definition_of(node)

    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]:
        for call in root.find("call_expression"):
            first, *rest = dotted(call).split(".")
            title = call["arguments"].first
            declares = first in ("it", "test", "xit", "fit", "specify") or [first, *rest] == ["t", "test"]
            groups = {"describe", "step", "each", "for"}.intersection(rest[-1:]) and not call["function"][
                "function"
            ]
            if declares and not groups and title.type in ("string", "template_string"):
                yield title.text[1:-1], call

    def group_name(self, node: Node) -> str:
        title = node["arguments"].first
        return title.text[1:-1] if title.type in ("string", "template_string") else ""

    def load_steps(self, source: str) -> Iterator[LoadStep]:
        root = self.sound_root(source)
        tests = {node for _, node in self.test_nodes(root)}
        yield from [] if root else [LoadStep(source)]
        for node in root.walk(tests.__contains__):
            if node.type in _ACTS and dotted(node) not in ("describe", "context", "suite"):
                yield LoadStep(
                    node.text, node.type == "import_statement" or node["function"].text == "require"
                )

    def token(self, node: Node) -> str:
        return " ".join(node.text.split()) if node.type == "jsx_text" else super().token(node)

    def properties(self, source: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
        """The name and shape of each property of an object that has one of these names."""
        for node in self.root(source).find("pair", "shorthand_property_identifier", "assignment_expression"):
            name = nodes.key_text(node["key"] or node["left"]["property"] or node)
            if name in names:
                yield name, self.fingerprint(node["value"] or node)


class TypeScriptMutator(JavaScriptMutator):
    never = "!![].length"
    wrapper = WRONG_VALUE.replace("$generic", "<T>").replace("$given", ": T").replace("$any", ": any")


class TypeScript(JavaScript):
    name = "TypeScript"
    grammar = "tree_sitter_typescript:language_typescript"
    mutator = TypeScriptMutator
    wrappers = JavaScript.wrappers | {*_CASTS, "type_assertion", "required_parameter", "optional_parameter"}

    def is_inert(self, node: Node) -> bool:
        if node.parent.type in _CASTS:
            return node is not node.parent.first
        if node.type == "public_field_definition":
            return not node["value"] and not node["decorator"]
        if node.type == "?":
            return node.parent.type != "ternary_expression"
        return node.type in _TYPES or super().is_inert(node)


class Tsx(TypeScript):
    grammar = "tree_sitter_typescript:language_tsx"
