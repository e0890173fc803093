"""What a reader of the change should look at. A flag decides nothing."""

import re
from collections import Counter

from doggedly.core.document import decode
from doggedly.core.ports.workspace import Change
from doggedly.judge.parts import Parts
from doggedly.languages import language_of
from doggedly.proof import assertions, cheat_flags
from doggedly.proof.paths import is_test_data
from doggedly.proof.verdict import Verdict


def weak_tests(parts: Parts) -> list[str]:
    return [
        problem
        for change in parts.tests
        if change.new and not change.link and not is_test_data(change.path)
        for problem in assertions.weak_tests(change.path, decode(change.new), decode(change.old or b""))
    ]


def flags(parts: Parts, verdict: Verdict, tests: dict[str, bytes]) -> list[str]:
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
    return [*parts.settings_notes, *cheat_flags.scan(parts.code, tests), *weak_tests(parts), *edited]


def _edited_tests(change: Change) -> list[tuple[int, str]]:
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
