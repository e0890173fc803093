"""Signs of cheating, and of tests that check something, in Go."""

from doggedly.ecosystems.common.language import Sign, says_unfinished, sounds_like_check
from doggedly.ecosystems.common.mutants import core, statements_of
from doggedly.ecosystems.common.tree import Node, dotted
from doggedly.ecosystems.common.tree_inspector import TreeInspector
from doggedly.ecosystems.go import nodes

_IDLE = {"Log", "Logf", "Parallel", "Helper", "Name", "TempDir", "Setenv", "Cleanup"}


class GoInspector(TreeInspector):
    signs = (
        Sign("detects", "testing.Testing"),
        Sign("detects", "flag.Lookup os.Args", "test.* *.test -test*"),
        Sign("stack", "runtime.Caller runtime.Callers runtime.Stack debug.Stack"),
        Sign("patches", "flag.Set", "test.*"),
        Sign("patches", strings="---?PASS* ===?RUN*"),
    )
    blanket_suppressions = ("nolint", "nolint:all")

    def is_stub(self, node: Node) -> bool:
        if node.parent.parent.parent.type not in nodes.FUNCTIONS or node.parent.type != "statement_list":
            return False
        gives_up = dotted(core(node)) == "panic" or (
            node.type == "return_statement" and len(node.parent.parts) == 1
        )
        return gives_up and any(
            says_unfinished(part.text) for part in node.find("interpreted_string_literal")
        )

    def swallows_error(self, node: Node) -> bool:
        if node.type in ("expression_statement", "assignment_statement"):
            dropped = core(node["right"]) if node["left"].text == "_" else core(node)
            return dropped.text in ("recover()", "err")
        if node.type != "if_statement" or node["condition"].text != "err != nil":
            return False
        body = statements_of(node["consequence"])
        results = nodes.result_types(node.inside(*nodes.FUNCTIONS))
        says_success = (
            len(body) == 1 and body[0].type == "return_statement" and body[0].first.last.type == "nil"
        )
        return not body or (says_success and bool(results) and results[-1].text == "error")

    def checks(self, node: Node, test: Node, helpers: set[str]) -> bool:
        if node is test:  # examples are checked by their output
            return not test["name"].text.startswith("Test")
        if node.type == "call_expression":
            name = dotted(node).rpartition(".")[2]
            return name == "panic" or name.lower().startswith("must") or sounds_like_check(name)
        is_used = node.type == "identifier" and node.start > test["body"].start and node.field != "name"
        return (
            is_used
            and node.text == test["parameters"].first["name"].text
            and node.parent["field"].text not in _IDLE
        )
