"""Tests that could not fail for a wrong answer."""

import posixpath
from functools import partial

from doggedly.ecosystems import language_of
from doggedly.judge.paths import is_test

_TESTING_WORDS = {"test", "tests", "testing", "conftest", "testutil", "testutils", "supertest"}
_HELPING = ("helper", "support", "common", "util")


def weak_tests(path: str, source: str, before: str = "") -> list[str]:
    """The tests that are new or changed since `before` and check nothing, as `path:line: name why`."""
    language = language_of(path)
    if language is None:
        return []
    find = partial(language.inspector.weak_tests, path, is_helper=partial(_is_helper, path))
    weak = list(find(source))
    known = {test.shape for test in find(before)} if weak else set()
    return [
        f"{path}:{line}: {name} {'has only assertions that cannot fail' if tries else 'asserts nothing'}"
        for line, name, tries, shape in weak
        if shape not in known
    ]


def _is_helper(test: str, imported: str) -> bool:
    """Whether a file that a test imports belongs to the tests. `src/utils.js` is as likely what they test."""
    folder, name = posixpath.split(posixpath.splitext(imported)[0])
    words = f"{folder}/{name}".lower().translate(str.maketrans("/-_.@", "     ")).split()
    if is_test(imported) or _TESTING_WORDS.intersection(words):
        return True
    is_subject = name in posixpath.basename(test)
    return folder == posixpath.dirname(test) and not is_subject and any(word in name for word in _HELPING)
