"""Tests that live inside source files: Rust's test modules and doc tests, and Python's doctests."""

from collections import Counter

from doggedly.languages.python import Python
from doggedly.languages.python.doctests import called_names, examples, rebound_names
from doggedly.languages.rust import Rust, inline_tests

_RUST = Rust()


def rust_tests_changed(old: str, new: str) -> str | None:
    """How the test code was changed, if in any other way than by adding tests."""
    before, after = Counter(_RUST.items(old)), Counter(_RUST.items(new))
    if any(item.role != "code" for item in before - after):
        unreadable = "does not parse, so its inline tests cannot be seen to be unchanged"
        return "changes or removes inline tests" if _RUST.parses(new) else unreadable
    modules = {item.module for item in before}
    if any(item.role == "support" and item.module in {"", *modules} for item in after - before):
        return "adds code that only tests would see"
    added = Counter(trick for item in after.elements() for trick in item.tricks)
    added -= Counter(trick for item in before.elements() for trick in item.tricks)
    return f"adds code that {min(added)}" if added else None


def rust_source_changed(old: str, new: str) -> bool:
    before, after = ([item for item in _RUST.items(side) if item.role == "code"] for side in (old, new))
    return before != after or (old != new and not _RUST.tree(new).root)


def rust_doc_tests_changed(old: str, new: str) -> bool:
    before, after = (Counter(inline_tests.doc_tests(_RUST.tree(side).comments)) for side in (old, new))
    return bool(before - after)


def doctests(text: str) -> list[str]:
    return examples(text)


def doctests_changed(old: str, new: str) -> bool:
    """New examples are welcome, unless they redefine something that the old ones call."""
    before, after = Counter(examples(old)), Counter(examples(new))
    return bool(before - after or called_names(before) & rebound_names(after - before))


def only_docstrings_changed(old: str, new: str) -> bool:
    python = Python()
    return python.parses(new) and python.shape(old) == python.shape(new)
