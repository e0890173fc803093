"""Python's source."""

from collections.abc import Collection
from functools import partial

from doggedly.ecosystems.common import statements
from doggedly.ecosystems.common.language import Function, Mutant, TestCase
from doggedly.ecosystems.common.mutants import on_lines
from doggedly.ecosystems.python import doctests, nodes, structure
from doggedly.ecosystems.python.inspector import PythonInspector
from doggedly.ecosystems.python.modules import PythonModules
from doggedly.ecosystems.python.mutants import Mutator
from doggedly.ecosystems.python.nodes import parse


class Python:
    name = "Python"
    inspector = PythonInspector()
    modules = PythonModules()

    def parses(self, source: str) -> bool:
        return not parse(source).broken

    def shape(self, source: str) -> str:
        module = parse(source)
        found = structure.statements_of(module.tree, nodes.is_documentation)
        return source if module.broken else statements.fingerprint(found)

    def changed_lines(self, old: str, new: str) -> set[int]:
        before, after = (
            structure.statements_of(module.tree, partial(nodes.is_inert, module))
            for module in (parse(old), parse(new))
        )
        return statements.changed_lines(before, after)

    def functions(self, source: str) -> list[Function]:
        return structure.functions(parse(source))

    def mutants(self, source: str, lines: Collection[int]) -> list[Mutant]:
        module, wanted = parse(source), set(lines)
        return on_lines(module.text, wanted, Mutator(module).candidates(wanted))

    def tests(self, source: str) -> list[TestCase]:
        return [
            TestCase(name=test.name, line=nodes.first_line(test), last_line=test.end_lineno or test.lineno)
            for test in structure.tests(parse(source))
        ]

    def with_tests_of(self, source: str, other: str) -> str:
        mine, theirs = parse(source), parse(other)
        return source if mine.broken or theirs.broken else doctests.transplanted(mine, theirs)
