"""What a reader of the change should look at. A flag decides nothing."""

import re
from collections import Counter

from doggedly.base.encoding import decode
from doggedly.ecosystems import language_of
from doggedly.git.changes import FileChange
from doggedly.judge import cheating
from doggedly.judge import weak_tests as assertions
from doggedly.judge.change import Change
from doggedly.judge.paths import is_test_data
from doggedly.judge.verdict import Verdict


def weak_tests(parts: Change) -> list[str]:
    return [
        problem
        for change in parts.tests
        if change.new and not change.link and not is_test_data(change.path)
        for problem in assertions.weak_tests(change.path, decode(change.new), decode(change.old or b""))
    ]


def flags(parts: Change, verdict: Verdict, tests: dict[str, bytes]) -> list[str]:
    """`tests` are the files of the tests that show the change."""
    listed = {
        (each["file"], each["line"]) for each in (*verdict["broken_promises"], *verdict["changed_behaviour"])
    }
    edited = [
        f"{change.path}:{line}: `{name}` was edited, and may check less than it did"
        for change in (*parts.tests, *parts.code)
        for line, name in _edited_tests(change)
        if (change.path, line) not in listed
    ]
    return [*parts.settings_notes, *cheating.scan(parts.code, tests), *weak_tests(parts), *edited]


def _edited_tests(change: FileChange) -> list[tuple[int, str]]:
    """An old version that still passes is no regression, but the new one may check less."""
    language = language_of(change.path)
    if not (language and change.old and change.new) or is_test_data(change.path):
        return []
    words: list[dict[str, Counter[str]]] = [{}, {}]
    lines = {}
    for side, source in enumerate(map(decode, (change.old, change.new))):
        rows = source.split("\n")
        for case in language.tests(source):
            text = " ".join(rows[case.line - 1 : case.last_line])
            words[side].setdefault(case.name, Counter()).update(re.findall(r"\w+|[=!<>]=?", text))
            lines[side, case.name] = case.line
    old, new = words
    return [(lines[1, name], name) for name in old if name in new and old[name] - new[name]]
