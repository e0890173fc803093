"""Which tests ran each function of the base. One whole run records it, and every later edit can use it."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from itertools import islice, takewhile

from doggedly.base.encoding import decode
from doggedly.ecosystems import ecosystem_of, language_of
from doggedly.ecosystems.common.language import Function
from doggedly.ecosystems.common.reach import CallMap
from doggedly.ecosystems.common.report import Report
from doggedly.ecosystems.common.tree import Text
from doggedly.judge.change import Change
from doggedly.judge.flakiness import Side
from doggedly.judge.paths import is_auxiliary, is_documentation, is_test
from doggedly.testrun import case_ids, reports
from doggedly.testrun.session import SuiteRunner

_MAX_OTHER_FILES = 400
"""Each costs a parse, and a compilation in every test process. Those nearest to the change are taken."""


async def stored(base: SuiteRunner, change: Change, *, wide: bool) -> CallMap | None:
    """Return a map of the base that has all the changed files. One that is `wide` has the others too."""
    found = base.session.stored(await base.key(change.base, "calls", wide)) if base.may_store else None
    return CallMap(**found["map"]) if found and _changed(base, change).issubset(found["paths"]) else None


async def record(base: SuiteRunner, change: Change, *, wide: bool) -> CallMap:
    """Run the base's whole suite with a probe at the start of each function. The run is its baseline too."""
    paths = sorted(changed := _changed(base, change))
    if wide:
        others = _sources(base, await change.repository.files(change.base)) - changed
        paths += sorted(others, key=lambda path: (-_nearness(path, changed), path))[:_MAX_OTHER_FILES]
    sources = await change.repository.read(change.base, paths)
    starts = await asyncio.to_thread(lambda: {path: _starts(path, data) for path, data in sources.items()})
    cover = {path: sorted(lines.values()) for path, lines in starts.items() if lines}
    report = await base.run(change.base, cover=cover or None, confirmed_later=True)
    calls = _summed_up(report, starts)
    if report["problem"]:
        return calls
    if base.may_store:
        name = await base.key(change.base, "calls", wide)
        base.session.store(name, {"map": asdict(calls), "paths": paths})
    # Measuring may be what made a test fail.
    failed = set(reports.with_status(report, "failed")).difference(reports.unloaded_entries(report))
    if not failed or "passed" not in (await Side(base, change.base).statuses(failed, report, 1)).values():
        await base.remember(change.base, report)
    return calls


async def with_baseline(base: SuiteRunner, change: Change) -> CallMap | None:
    """Test the base. If that takes a run, which may spare the old tests one later, map the changed files."""
    is_useful = can_map(base) and change.tests and not base.keeps_apart and "part" not in base.suite
    if is_useful and not await base.has_baseline(change.base):
        base.say(f"Running the tests on the untouched code: {base.suite['command']}")
        return await record(base, change, wide=False)
    await base.baseline(change.base)
    return await stored(base, change, wide=True) or await stored(base, change, wide=False)


def can_map(base: SuiteRunner) -> bool:
    owner = ecosystem_of(base.suite["runner"])
    return bool(owner and owner.maps_calls and base.can_measure and base.session.settings.coverage)


def _changed(base: SuiteRunner, change: Change) -> set[str]:
    return _sources(base, (file.path for file in change.code if file.old is not None))


def _sources(base: SuiteRunner, paths: Iterable[str]) -> set[str]:
    owner = ecosystem_of(base.suite["runner"])
    own = (path for path in paths if owner and posixpath.splitext(path)[1] in owner.languages)
    return {path for path in own if not (is_test(path) or is_auxiliary(path) or is_documentation(path))}


def _nearness(path: str, changed: Iterable[str]) -> int:
    return max((len(posixpath.commonpath([path, other])) for other in changed), default=0)


def _starts(path: str, data: bytes) -> dict[str, int]:
    """Find a line that each call runs. One that defines an inner function counts as that function's."""
    language, text = language_of(path), Text(decode(data))
    functions, found = language.functions(text.source) if language else [], {}
    lambdas = {text.line_at(each.end()) for each in re.finditer(r"=[\s(]*lambda\b", text.source)}
    for at, outer in enumerate(functions, 1):
        inner = takewhile(partial(_starts_within, outer), islice(functions, at, None))
        spans = (range(text.line_at(each.start), text.line_at(each.end) + 1) for each in inner)
        if own := outer.body.difference(lambdas, *spans):
            found[outer.name] = min(own)
    return found


def _starts_within(outer: Function, other: Function) -> bool:
    return other.start < outer.end


def _summed_up(report: Report, starts: dict[str, dict[str, int]]) -> CallMap:
    if report["problem"] or "coverage" not in report:
        return CallMap(tests=[], functions={})
    results = report["results"].items()
    tests = {test: (each["file"], case_ids.function_of(test)) for test, each in results if each["file"]}
    bits = {test: 2 << number for number, test in enumerate(dict.fromkeys(tests.values()))}
    functions = {}
    for path, seen in report["coverage"]["files"].items():
        by_line = defaultdict(int, dict.fromkeys(seen.get("outside", ()), 1))
        for test, lines in seen.get("tests", {}).items():
            for line in lines:
                by_line[line] |= bits[tests[test]] if test in tests else 1
        measured, by_name = {*seen["missed"], *by_line}, defaultdict[str, int](int)
        for name, line in starts[path].items():
            if line in measured:
                by_name[name.partition("#")[0]] |= by_line[line]
        functions[path] = {name: f"{value:x}" for name, value in by_name.items()}
    return CallMap(tests=list(bits), functions=functions)
