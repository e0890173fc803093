"""Tests that could not fail for a wrong answer, and edited tests that may check less than they did."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from doggedly.base.encoding import decode
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.language import Language, TestCase
from doggedly.git.changes import FileChange
from doggedly.judge.change import Change
from doggedly.judge.paths import is_test, is_test_data
from doggedly.judge.verdict import Finding

_TESTING_WORDS = {"test", "tests", "testing", "conftest", "testutil", "testutils", "supertest"}
_DECLARING = {"var", "let", "const", "function", "mut", "func", "lambda"}
_HELPING = ("helper", "support", "common", "util")


def weak_tests(path: str, source: str, before: str = "") -> list[Finding]:
    """Flag the tests that are new or changed since `before`, and check nothing."""
    language = language_of(path)
    if language is None:
        return []
    find = partial(language.inspector.weak_tests, path, is_helper=partial(_is_helper, path))
    weak = list(find(source))
    known = {test.shape for test in find(before)} if weak else set()
    return [
        Finding(
            "weak_test",
            "flag",
            path,
            line,
            f"{name} {'asserts nothing about the code' if has_assertions else 'asserts nothing'}",
        )
        for line, name, has_assertions, shape in weak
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


def in_change(change: Change) -> list[Finding]:
    return [
        finding
        for file in change.tests
        if file.new and not file.link and not is_test_data(file.path)
        for finding in weak_tests(file.path, decode(file.new), decode(file.old or b""))
    ]


def edited(change: Change) -> list[Finding]:
    """Flag edited tests that have lost something. Their old versions pass, but they may check less."""
    return [
        Finding(
            "edited_test", "flag", file.path, line, f"`{name}` was edited, and may check less than it did"
        )
        for file in (*change.tests, *change.code)
        for line, name in _lost_words(file)
    ]


def _lost_words(file: FileChange) -> list[tuple[int, str]]:
    """The line and name of each test that has lost a word or a comparison."""
    language = language_of(file.path)
    if not (language and file.old and file.new) or is_test_data(file.path):
        return []
    old, new = (_tests_by_name(language, decode(data)) for data in (file.old, file.new))
    return sorted(
        (after.case.line, name)
        for name in old
        if [each.words for each in old[name]] != [each.words for each in new.get(name, [])]
        for before, after in _edits(old[name], new.get(name, []))
        if (before.words - after.words).keys() - _DECLARING
    )


class _Test(NamedTuple):
    case: TestCase
    words: Counter[str]


def _tests_by_name(language: Language, source: str) -> dict[str, list[_Test]]:
    rows, found = source.split("\n"), defaultdict(list)
    for case in language.tests(source):
        words = re.findall(r"\w+|[=!<>]=?", " ".join(rows[case.line - 1 : case.last_line]))
        found[case.name].append(_Test(case, Counter(words)))
    return found


def _edits(old: list[_Test], new: list[_Test]) -> Iterator[tuple[_Test, _Test]]:
    """Pair tests of one name by their groups. Where a group was renamed, their text or order decides."""
    old, new = list(old), list(new)
    for key in (("groups", "shape"), ("groups",), ("shape",), ("name",)):
        of = attrgetter(*key)
        for before in list(old):
            if after := next((each for each in new if of(each.case) == of(before.case)), None):
                old.remove(before)
                new.remove(after)
                yield from [(before, after)] if before.case.shape != after.case.shape else []
