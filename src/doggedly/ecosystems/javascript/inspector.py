"""Signs of cheating, and of tests that check something, in JavaScript and TypeScript."""

import posixpath
from collections.abc import Callable

from doggedly.ecosystems.common.language import Sign, says_unfinished, sounds_like_check
from doggedly.ecosystems.common.tree import Node, dotted
from doggedly.ecosystems.common.tree_inspector import TreeInspector
from doggedly.ecosystems.javascript import nodes
from doggedly.ecosystems.javascript.modules import imported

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
