"""Giving each finding its function and its line of source, so that a reader need not open the file."""

import re
from dataclasses import replace
from functools import cache

from doggedly.base.encoding import decode, is_binary
from doggedly.base.secrets import is_secret_file
from doggedly.base.text import one_line, printable
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.report import Report
from doggedly.ecosystems.common.tree import Text
from doggedly.git.changes import FileChange
from doggedly.judge.change import Change
from doggedly.judge.test_sources import TestVersions
from doggedly.judge.verdict import Finding

_MAX_FILES = 100
_ATTRIBUTE = re.compile(r"#\[.*\](?:\s*//.*)?|@[\w.]+(?:\(.*\))?")
_OF_A_TEST = {"regression", "edited_test", "weak_test", "changed_behaviour", "removed_test", "broken_promise"}


async def located(findings: list[Finding], change: Change, after: Report | None) -> list[Finding]:
    """A finding about a test that names no file is placed at that test."""
    results = after["results"] if after else {}

    def path_of(each: Finding) -> str:
        is_wanted = each.test in results and each.effect in ("fails", "unproven")
        return each.file or (results[each.test]["file"] if is_wanted else "")

    texts: dict[tuple[str, bool], bytes] = {}
    for on_base, commit in ((False, change.head), (True, change.base)):
        paths = [*dict.fromkeys(path_of(each) for each in findings if each.on_base == on_base)]
        paths = [path for path in paths if path and not is_secret_file(path)][:_MAX_FILES]
        for path, data in (await change.repository.read(commit, paths) if paths else {}).items():
            texts |= {} if is_binary(data) else {(path, on_base): data}
    tests = TestVersions(
        [FileChange(path=path, old=None, new=data) for (path, old), data in texts.items() if not old]
    )

    @cache
    def outline(path: str, on_base: bool) -> tuple[list[str], list[tuple[int, int, str]]]:
        source, language = decode(texts[path, on_base]), language_of(path)
        text = Text(source)
        functions = language.functions(source) if language else []
        spans = [(text.line_at(each.start), text.line_at(each.end - 1), each.name) for each in functions]
        return source.split("\n"), spans

    def place(each: Finding) -> Finding:
        path, line = path_of(each), each.line
        if (path, each.on_base) not in texts:
            return each
        if not each.file and (version := tests.new(each.test, path)):
            line = version.line
        rows, spans = outline(path, each.on_base)
        if not 0 < line <= len(rows):
            return each
        while each.kind in _OF_A_TEST and _ATTRIBUTE.fullmatch(rows[line - 1].strip()) and line < len(rows):
            line += 1  # a test's name says more than its attribute
        innermost = max((span for span in spans if span[0] <= line <= span[1]), default=(0, 0, ""))
        source = one_line(printable(rows[line - 1]), 160)
        return replace(each, file=path, line=line, function=each.function or innermost[2], source=source)

    return list(map(place, findings))
