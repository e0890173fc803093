"""Which tests ran each function of the base. One whole run records it, and every later edit can use it."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict

from doggedly.base.encoding import decode
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.reach import CallMap
from doggedly.ecosystems.common.report import Report
from doggedly.judge.change import Change
from doggedly.judge.paths import is_auxiliary, is_documentation, is_test
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_MAX_FILES = 400
"""Each costs a parse, and a compilation in every test process. Those nearest to the change are taken."""


async def stored(base: SuiteRunner, change: Change) -> CallMap | None:
    """Return the base's map, if it was made with an eye on all the changed files."""
    found = base.session.stored(await base.key(change.base, "calls")) if base.may_store else None
    if not found or not _changed(change).isdisjoint(found["left_out"]):
        return None
    return CallMap(**found["map"])


async def record(base: SuiteRunner, change: Change, suffixes: Collection[str]) -> CallMap:
    """Run the base's whole suite, with a probe at the start of each function."""
    paths, changed = await change.repository.files(change.base), _changed(change)
    paths = [path for path in paths if posixpath.splitext(path)[1] in suffixes]
    paths = [path for path in paths if not (is_test(path) or is_auxiliary(path) or is_documentation(path))]
    paths.sort(key=lambda path: -max((len(posixpath.commonpath([path, to])) for to in changed), default=0))
    sources = await change.repository.read(change.base, paths[:_MAX_FILES])
    starts = await asyncio.to_thread(lambda: {path: _starts(path, data) for path, data in sources.items()})
    base.say("Running all the tests on the untouched code, to learn which of them run each function.")
    cover = {path: sorted(lines.values()) for path, lines in starts.items() if lines}
    report = await base.run(change.base, cover=cover, confirmed_later=True)
    calls = _summed_up(report, starts)
    if not report["problem"]:
        if base.may_store:
            saved = {"map": asdict(calls), "left_out": paths[_MAX_FILES:]}
            base.session.store(await base.key(change.base, "calls"), saved)
        if not report["exit_code"] and not reports.with_status(report, "failed"):
            plain = report.copy()
            plain.pop("coverage", None)
            await base.remember(change.base, plain)
    return calls


def _changed(change: Change) -> set[str]:
    return {file.path for file in change.code}


def _starts(path: str, data: bytes) -> dict[str, int]:
    language = language_of(path)
    functions = language.functions(decode(data)) if language else []
    return {function.name: min(function.body) for function in functions if function.body}


def _summed_up(report: Report, starts: dict[str, dict[str, int]]) -> CallMap:
    if report["problem"] or "coverage" not in report:
        return CallMap(tests=[], functions={})
    results = report["results"].items()
    tests = {test: (each["file"], case_ids.function_of(test)) for test, each in results if each["file"]}
    bits = {test: 2 << number for number, test in enumerate(dict.fromkeys(tests.values()))}
    functions = {}
    for path, seen in report["coverage"]["files"].items():
        by_line, by_name = (
            defaultdict(int, dict.fromkeys(seen.get("outside", ()), 1)),
            defaultdict[str, int](int),
        )
        for test, lines in seen.get("tests", {}).items():
            for line in lines:
                by_line[line] |= bits[tests[test]] if test in tests else 1
        measured = {*seen["missed"], *by_line}
        for name, line in starts[path].items():
            if line in measured:
                by_name[name.partition("#")[0]] |= by_line[line]
        functions[path] = {name: f"{value:x}" for name, value in by_name.items()}
    return CallMap(tests=list(bits), functions=functions)
