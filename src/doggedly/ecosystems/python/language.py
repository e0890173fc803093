"""Python's source."""

import builtins
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from doggedly.ecosystems.common.language import Function, LoadStep
from doggedly.ecosystems.common.tree import Node, Tree, dotted
from doggedly.ecosystems.common.tree_language import TreeLanguage
from doggedly.ecosystems.python import doctests, nodes, parser
from doggedly.ecosystems.python.inspector import PythonInspector
from doggedly.ecosystems.python.modules import PythonModules
from doggedly.ecosystems.python.mutants import PythonMutator
from doggedly.ecosystems.python.nodes import FUNCTION

_LAYOUT = {"(", ")", "[", "]", "{", "}", ",", ":", "=", "->", "if", "elif"}
_PIECES = ("string_start", "string_content", "string_end", "escape_sequence", "escape_interpolation", "label")
_NOT_RUN = (*_PIECES, "block", "global_statement", "nonlocal_statement", "for_in_clause", "if_clause")
_STANDARD = {*sys.stdlib_module_names, "pytest", "mock"} - {"importlib", "runpy"}


class Python(TreeLanguage):
    name = "Python"
    grammar = parser.GRAMMAR
    mutator = PythonMutator
    blocks = frozenset({"module", "block"})
    callables = (FUNCTION, "lambda")
    wrappers = frozenset(
        {"argument_list", "parameters", "typed_parameter", "with_clause", "with_item", "pair"}
    )
    atoms = ("string", "f_string")
    modules = PythonModules()

    @property
    def inspector(self) -> PythonInspector:
        return PythonInspector(self)

    def tree(self, source: str) -> Tree:
        return parser.parse(source)

    def is_inert(self, node: Node) -> bool:
        return nodes.is_inert(node)

    def is_inline_test(self, node: Node) -> bool:
        return nodes.is_docstring(node)

    def first_line(self, node: Node) -> int:
        return node.first.line if node.first.type == "decorator" else node.line

    def named_function(self, node: Node) -> tuple[str, Node] | None:
        return (nodes.full_name(node), node) if node.type == FUNCTION else None

    def function(self, node: Node, name: str, whole: Node) -> Function:
        found = super().function(node, name, whole)
        code = [statement for statement in node["body"].parts if not self.is_inert(statement)]
        on_first_line = {node.line} if code and code[0].line == node.line else set()
        return replace(found, start=node.children[0].start, body=found.body | on_first_line)

    def is_code(self, node: Node) -> bool:
        return node.named and node.type not in _NOT_RUN and node.type not in self.wrappers

    def test_nodes(self, root: Node) -> Iterator[tuple[str, Node]]:
        for node in root.walk(lambda node: node.parent.type == FUNCTION):
            is_test = node.type == FUNCTION and node["name"].text.startswith("test")
            if is_test and not any(mark.endswith("fixture") for mark in nodes.decorators(node)):
                yield node["name"].text, node

    def group_name(self, node: Node) -> str:
        return node["name"].text if node.type == "class_definition" else ""

    def load_steps(self, source: str) -> Iterator[LoadStep]:
        root = self.sound_root(source)
        yield from [] if root else [LoadStep(source)]
        on_load = list(root.walk(lambda node: node.field == "body" and node.parent.type in self.callables))
        standard = {"", *dir(builtins)} - {"exec", "eval", "setattr", "__import__", "globals", "vars"}
        for node in on_load:
            for alias in nodes.aliases(node):
                yield LoadStep(f"{nodes.origin(node)} {alias.name}", is_import=True)
                if (nodes.origin(node) or alias.name).partition(".")[0] in _STANDARD:
                    standard.add(alias.asname or alias.name.partition(".")[0])
        for node in on_load:
            is_decorator = node.parent.type == "decorator" and node.named
            if node.type in ("attribute", "subscript") and not is_decorator:
                if nodes.is_stored(node) or node.inside("delete_statement"):
                    yield LoadStep(node.parent.text)
            elif node.type == "call" or is_decorator:
                # What Python and the test runner offer is harmless, if it is called for its value.
                is_statement = node.parent.type in ("expression_statement", *self.blocks)
                if is_statement or dotted(node).partition(".")[0] not in standard:
                    yield LoadStep(node.text)

    def with_tests_of(self, source: str, other: str) -> str:
        mine, theirs = self.tree(source), self.tree(other)
        return source if mine.broken or theirs.broken else doctests.transplanted(mine, theirs)

    def token(self, node: Node) -> str:
        if node.type == "f_string":
            parts = [part for part in node.walk(lambda part: part.type in _PIECES) if part.named]
            return repr([(_label(part), part.parent.type) for part in parts])
        return _label(node) if node.named and node.type != "label" else ""

    def properties(self, source: str, names: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yield the name and shape of each keyword argument or dictionary entry with one of these names."""
        for node in self.root(source).find("keyword_argument", "pair"):
            name = node["name"].text or str(nodes.constant(node["key"]))
            if name in names:
                yield name, self.fingerprint(node["value"])

    def strings(self, source: str) -> Iterator[str]:
        return (text for node in self.root(source).find(*self.atoms) for text in nodes.texts(node))

    def calls(self, source: str, function: str) -> Iterator[tuple[str, list[tuple[str, object]]]]:
        """Yield each call in a top-level function: its dotted name, and its positional arguments.

        An argument is its code, with its value if it is a literal.
        """
        for node in self.root(source).parts:
            if node.type == FUNCTION and node["name"].text == function:
                for call in node.find("call"):
                    yield dotted(call), [(part.text, nodes.constant(part)) for part in nodes.positional(call)]

    def mentions(self, source: str, wanted: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Yield each wanted name that is bound or read, with the shape of the top statement that has it.

        A keyword argument is asked for as `name=`.
        """
        for statement in self.root(source).parts:
            names = nodes.variables(statement)
            for node in statement.walk():
                names.update(alias.asname or alias.name for alias in nodes.aliases(node))
                if node.type in (FUNCTION, nodes.CLASS, "keyword_argument"):
                    names.add(node["name"].text + "=" * (node.type == "keyword_argument"))
            if found := sorted(filter(wanted, names)):
                shape = self.fingerprint(statement)
                yield from ((name, shape) for name in found)


def _label(node: Node) -> str:
    """Return what a node says itself, apart from the nodes below it, however it is spelled."""
    words: object
    match node.type:
        case "string" | "f_string":
            words = nodes.kind_of(node), nodes.texts(node)
        case "integer" | "float":
            value = nodes.constant(node)
            words = hex(value) if isinstance(value, int) else value  # `repr` refuses very long numbers
        case "slice":
            words = "".join("x" if part.named else ":" for part in node.children).rstrip(":")
        case _ if node.type == "format_specifier" or (node.type == "interpolation" and node.child("=")):
            words = node.text
        case _:
            own = (part.text for part in node.children if not part.named or part.type == "label")
            words = [word for word in own if word not in _LAYOUT] if node.children else node.text
    return f"{node.field} {node.type} {words}"
