"""Tests that live inside source files: Rust's test modules and doc tests, and Python's doctests."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from doggedly.languages.syntax import closing, masked, parse_python, shape

_TEST_ONLY = re.compile(r"#!?\[\s*cfg\s*\(\s*(?:all\s*\(\s*)?test\b")
_TEST = re.compile(r"#\[\s*(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b")
_SEES_TESTS = re.compile(r"\bcfg(?:_attr|!)?\s*\([^\]{;]{0,200}?\b(?:doc)?test\b")
_MODULE = re.compile(r"\bmod\s+(\w+)\s*\{")
_ASSERT_MACRO = re.compile(r"macro_rules!\s*(?:assert\w*|panic)\b|\bas\s+(?:assert\w*|test)\s*[;,}]")
_DOC_LINE = re.compile(r"^[ \t]*//[/!] ?(.*)", re.MULTILINE)
_EXAMPLE = re.compile(r"^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|```|\"\"\"|'''|$)).*)*", re.MULTILINE)
_MAX_DEPTH = 50


class _Item(NamedTuple):
    module: str
    text: str
    testing: bool


def rust_tests_changed(old: str, new: str) -> str | None:
    """How the test code was changed, if in any other way than by adding tests."""
    before, after = _rust_items(old), _rust_items(new)
    if any(item.testing for item in before - after):
        return "changes or removes inline tests"
    modules = {item.module for item in before}
    for item in after - before:
        new_module = item.module not in modules and item.module != ""
        if item.testing and not new_module and not _TEST.search(item.text):
            return "adds code that only tests would see"
    for pattern, what in (
        (_SEES_TESTS, "behaves differently under test"),
        (_ASSERT_MACRO, "redefines assert"),
    ):
        was, now = (
            sum(len(pattern.findall(i.text)) for i in side if not i.testing) for side in (before, after)
        )
        if now > was:
            return f"adds code that {what}"
    return None


def rust_source_changed(old: str, new: str) -> bool:
    before, after = ([item for item in _rust_items(side) if not item.testing] for side in (old, new))
    return before != after


def rust_doc_tests_changed(old: str, new: str) -> bool:
    return bool(_rust_doc_tests(old) - _rust_doc_tests(new))


def _rust_doc_tests(source: str) -> Counter[str]:
    blocks = "\n".join(_DOC_LINE.findall(source)).split("```")[1::2]
    return Counter("".join(block.split()) for block in blocks if not re.match(r"text|ignore|toml|sh", block))


def _rust_items(source: str) -> Counter[_Item]:
    code, plain = masked(".rs", source), masked(".rs", source, strings=False)
    return Counter(_items(code, plain, "", testing=bool(re.search(r"#!\[cfg\(test\)\]", code))))


def _items(code: str, plain: str, module: str, *, testing: bool) -> Iterator[_Item]:
    for start, end in _spans(code):
        head = code[start:end].partition("{")[0] + "{"
        inside = testing or bool(_TEST_ONLY.search(head) or _TEST.search(head))
        opened = _MODULE.search(head)
        if opened and module.count("::") < _MAX_DEPTH:
            name, body = f"{module}::{opened[1]}", slice(start + len(head), end - 1)
            yield _Item(name, "".join(head.split()), inside)
            yield from _items(code[body], plain[body], name, testing=inside)
        else:
            # Layout does not count, except inside strings.
            pairs = zip(code[start:end].split('"'), _like(code[start:end], plain[start:end]), strict=True)
            text = '"'.join(real if n % 2 else _squeezed(real) for n, (_, real) in enumerate(pairs))
            yield _Item(module, text, inside)


def _like(code: str, plain: str) -> Iterator[str]:
    """`plain`, cut where `code` has quotes."""
    start = 0
    for part in code.split('"'):
        yield plain[start : start + len(part)]
        start += len(part) + 1


def _squeezed(code: str) -> str:
    return re.sub(r",(?=[)\]}])", "", re.sub(r" ?([^\w ]) ?", r"\1", " ".join(code.split())))


def _spans(code: str) -> Iterator[tuple[int, int]]:
    start = position = 0
    while mark := re.compile(r"[;({\[]").search(code, position):
        position = mark.end() if mark[0] == ";" else closing(code, mark.start())
        if mark[0] in ";{":
            if code[start:position].strip() != ";":
                yield start, position
            start = position
    if code[start:].strip():
        yield start, len(code)


def doctests(text: str) -> list[str]:
    return ["\n".join(line.strip() for line in example.split("\n")) for example in _EXAMPLE.findall(text)]


def doctests_changed(old: str, new: str) -> bool:
    """New examples are welcome, unless they redefine something that the old ones call."""
    before, after = Counter(doctests(old)), Counter(doctests(new))
    called = set(re.findall(r"(\w+)\(", "\n".join(before)))
    bound = re.findall(
        r"(?:\bdef |\bclass |\bas )(\w+)|(\w+) *=(?!=) *(?:lambda|\w+$)", "\n".join(after - before)
    )
    return bool(before - after) or any(name in called for names in bound for name in names)


def only_docstrings_changed(old: str, new: str) -> bool:
    shapes = []
    for tree in (parse_python(old), parse_python(new)):
        if tree is None:
            return False
        for node in ast.walk(tree):
            documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
            if isinstance(node, documented) and ast.get_docstring(node) is not None:
                del node.body[0]
        shapes.append(shape(tree))
    return shapes[0] == shapes[1]
