"""What small models leave out of their code, or add to it, that a rule can put right."""

import ast
import re
import sys
from collections.abc import Sequence

from doggedly.coding.python_syntax import parse_python, unbound

_KNOWN = {
    "typing": "Any Callable Dict Iterable Iterator List Optional Sequence Set Tuple Union",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "itertools": "accumulate combinations groupby permutations zip_longest",
    "functools": "cmp_to_key lru_cache partial reduce wraps",
    "math": "ceil factorial floor gcd isqrt sqrt",
    "dataclasses": "dataclass",
    "pathlib": "Path",
}
_PROVIDERS = {name: module for module, names in _KNOWN.items() for name in names.split()}


def imports_for(names: list[str], source: str) -> list[str]:
    """Lines that import those of the names which the standard library plainly has."""
    lines = []
    for name in names:
        if name in sys.stdlib_module_names:
            lines += [f"import {name}"] if re.search(rf"\b{name}\.\w", source) else []
        elif name in _PROVIDERS:
            lines.append(f"from {_PROVIDERS[name]} import {name}")
    return lines


def standing_alone(code: str, task: str, tested: Sequence[str] = ()) -> str:
    """New code without assertions, with its imports and the task's helpers that it or its tests call."""
    tree = parse_python(code)
    if tree is None:
        return code
    lines = code.split("\n")
    for node in reversed(tree.body):
        if isinstance(node, ast.Assert) and not node.col_offset:
            del lines[node.lineno - 1 : node.end_lineno]
    code = "\n".join(lines).strip("\n") + "\n"
    given = _definitions(task)
    lacking = [name for name in unbound("\n".join([code, *tested])) if name in tested]
    # A reply with none of the tested names must not pass on the task's own code.
    calls = "\n".join(lacking) if len(lacking) < len(tested) else ""
    while taken := [given.pop(name) for name in unbound(f"{code}\n{calls}") if name in given]:
        code = "\n\n\n".join([*taken, code])
    header = [] if "__future__" in code else imports_for(unbound(code), code)
    return "\n".join([*header, "", "", code]) if header else code


def _definitions(task: str) -> dict[str, str]:
    """The functions and classes with a body in a task that is Python, or has Python in fences."""
    found = {}
    for source in [task, *re.findall(r"^```\w*\n(.*?)^```", task, re.DOTALL | re.MULTILINE)]:
        tree = parse_python(source)
        for node in tree.body if tree else ():
            if (
                isinstance(node, ast.FunctionDef | ast.ClassDef)
                and not node.decorator_list
                and _has_body(node)
            ):
                found[node.name] = ast.get_source_segment(source, node) or ""
    return found


def _has_body(node: ast.FunctionDef | ast.ClassDef) -> bool:
    return not all(isinstance(part, ast.Pass | ast.Expr | ast.Raise) for part in node.body)
