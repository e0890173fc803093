"""Tests for code that does not exist yet: what they import, and an empty implementation to try them on."""

import ast
import sys
from collections.abc import Sequence

from doggedly.coding.python_syntax import parse_python, shape, unbound

SOLUTION = "solution.py"
TEST_FILE = "test_solution.py"

_EMPTY = """\
__all__ = {names!r}


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: None
"""


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def imported(source: str) -> list[str]:
    names: list[str] = []
    for node in ast.walk(parse_python(source) or ast.Pass()):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return list(dict.fromkeys(names))


def from_code(tests: str) -> list[str]:
    """The names that tests expect of the code."""
    named = [
        alias.name
        for node in ast.walk(parse_python(tests) or ast.Pass())
        if isinstance(node, ast.ImportFrom) and node.module not in (*sys.stdlib_module_names, "pytest")
        for alias in node.names
    ]
    return [name for name in dict.fromkeys([*named, *unbound(tests)]) if name not in ("*", "pytest")]


def as_tests(found: list[list[str]]) -> str:
    tests = [
        f"def test_example_{number}():\n" + "".join(f"    {line}\n" for line in example)
        for number, example in enumerate(found, 1)
    ]
    return "\n\n".join(tests)


def with_examples(tests: str, examples: str, files: Sequence[str]) -> str:
    """The tests, with those of `examples` as they were given: put back if they were changed or left out."""
    tree, given = parse_python(tests), parse_python(examples)
    if not tree or not given or {shape(node) for node in given.body} <= {shape(node) for node in tree.body}:
        return tests
    names, lines = {getattr(node, "name", "") for node in given.body}, tests.split("\n")
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name in names:
            del lines[
                min([node.lineno, *(each.lineno for each in node.decorator_list)]) - 1 : node.end_lineno
            ]
    return runnable("\n".join(lines).rstrip() + f"\n\n\n{examples}", files)


def runnable(source: str, files: Sequence[str]) -> str:
    """Make loosely written tests runnable by pytest. Proper ones are left as they are."""
    tree = parse_python(source)
    if tree is None:
        return source
    if not _has_tests(tree) and any(isinstance(node, ast.Assert) for node in ast.walk(tree)):
        source = _as_one_test(source)
    missing = unbound(source)
    header = [f"import {name}" for name in ("pytest", "unittest") if name in missing]
    if len(missing) > len(header) and "import *" not in source and "__future__" not in source:
        header += [f"from {module_name(path)} import *" for path in files if path.endswith(".py")]
    return "\n".join([*header, "", source]) if header else source


def _has_tests(tree: ast.Module) -> bool:
    return any(
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")
        for node in ast.walk(tree)
    )


def _as_one_test(script: str) -> str:
    """Wrap a script of bare assertions in one test function, so that a runner has a test to name."""
    body = ast.parse(script).body
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    test = ast.parse("def test_script(): pass").body[0]
    assert isinstance(test, ast.FunctionDef)
    test.body = []
    for node in body:
        main = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
        test.body += node.body if isinstance(node, ast.If) and main else [] if node in imports else [node]
    return ast.unparse(ast.Module([*imports, test], [])) + "\n"


def empty_implementation(files: Sequence[str], tests: Sequence[str]) -> dict[str, bytes | None]:
    """Modules in which every name is a function that does nothing."""
    names = sorted({name for source in tests for name in unbound(source)})
    return {path: _EMPTY.format(names=names).encode() for path in files if path.endswith(".py")}
