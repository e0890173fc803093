"""Turning what `cargo test` prints, and nextest's report, into results, and their ids into options."""

import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from doggedly.base.text import Json, printable
from doggedly.ecosystems.common import junit
from doggedly.ecosystems.common.events import json_lines, string, table
from doggedly.ecosystems.common.report import Result
from doggedly.ecosystems.common.runner import Job, Parsed, Results, Status

_INTEGRATION_TEST = re.compile(r"(?:^|/)tests/([\w-]+)(?:\.rs|/.+)$")
_PLACE = re.compile(r"\nat (.+\.rs):(\d{1,9}):(\d{1,9})$")
_CALLED = re.compile(r"([\w:]+)([!(])")
_PACKAGE = re.compile(r"^([\w-]+) |#([\w-]+)@|/([\w-]+)#[^@]*$")
_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_BINARY = re.compile(r"\s+Running (?:unittests )?(\S+) \((\S+)\)$|\s+Doc-tests (\S+)$")
_ASSERTION = re.compile(
    r"(?m)^(?:(?:snapshot )?assertion |note: (?:test did not panic|panic did not contain)|Test compiled succ)"
    r"|panicked at '(?:snapshot )?assertion "
)
_ENDED = re.compile("test result:")
TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?")


def exact_names(tests: Sequence[str]) -> str:
    """List the exact names to give the test programs, or "" for all tests."""
    found = [re.fullmatch(r".+?\.rs::([\w:#]+)", test) for test in tests]
    return " ".join(sorted({name[1] for name in found if name})) if all(found) else ""


def target_option(test: str) -> str:
    if " - " in f"{test} ":  # that of a whole crate has no item after the dash
        return "--doc"
    root = test.partition("::")[0]
    if found := integration_test(root):
        return found
    if f"/{root}".endswith("/lib.rs"):
        return "--lib"
    return "--bins" if re.search(r"(?:^|/)src/(?:main\.rs|bin/)", root) else ""


def integration_test(file: str) -> str:
    found = _INTEGRATION_TEST.search(file)
    return f"--test={found[1]}" if found and "/src/tests/" not in f"/{file}" else ""


def locate(job: Job, results: Mapping[str, Result], source: Callable[[str], str | None]) -> None:
    """Give each test the file of its module, and see which panics came from a check in test code."""
    files = frozenset(job.files)
    for test, result in results.items():
        root, *modules = test.split("::")
        if root == result["file"]:
            result["file"] = _module_file(root, modules[:-1], files)
        result["file"] = _in_tree(job, result["file"], files)
        place = _PLACE.search(result.get("message", "")) if result.get("crashed") else None
        file = _in_tree(job, place[1], files) if place else ""
        if place and _is_check(file, source(file) or "", int(place[2]), int(place[3])):
            del result["crashed"]


def _module_file(root: str, modules: list[str], files: Collection[str]) -> str:
    stems = [posixpath.join(posixpath.dirname(root), *modules[:n]) for n in range(len(modules), 0, -1)]
    return next((stem + end for stem in stems for end in (".rs", "/mod.rs") if stem + end in files), root)


def _in_tree(job: Job, file: str, files: Collection[str]) -> str:
    """Cargo's own paths start at the workspace, which is the command's folder or one above it."""
    parts = job.folder.split("/")
    paths = (posixpath.join(*parts[:n], file) for n in range(len(parts), 0, -1))
    return next((path for path in paths if path in files), file)


def _is_check(file: str, source: str, line: int, column: int) -> bool:
    """An assertion with a message of its own reads like any panic, so the source must tell."""
    lines = source.split("\n")
    called = _CALLED.match(lines[line - 1], column - 1) if 0 < line <= len(lines) else None
    in_tests = re.search(r"(?:^|/)tests?(?:/|\.rs$)", file) or any("#[test]" in each for each in lines[:line])
    if called and called[2] == "(":  # the panic of a helper with this mark is reported at its call
        return bool(in_tests and re.search(rf"#\[track_caller\][^{{]*\bfn {called[1]}\b", source))
    return called is not None and ("assert" in called[1] or bool(in_tests))


def nextest_results(reports: list[str], text: str, root: str) -> dict[str, Result]:
    """Give the tests the ids that they have under `cargo test`."""
    results = Results(root)
    sources = {}
    for event in (event for event in json_lines(text) if event.get("executable")):
        target, package = table(event.get("target")), _PACKAGE.search(string(event, "package_id"))
        kind, name = str(target.get("kind")).strip("[']"), string(target, "name")
        suffix = {"test": f"::{name}"} | {each: f"::{each}/{name}" for each in ("bin", "bench", "example")}
        binary = (package[package.lastindex or 0] if package else "") + suffix.get(kind, "")
        sources[binary] = results.relative(string(target, "src_path"))
    # A module may have the name of a test program, so the id alone does not tell where it starts.
    reports = [report.replace("<testsuite name=", "<testsuite file=") for report in reports]
    for test, result in junit.parse(reports, root).results.items():
        binary = result["file"]
        file, printed = sources.get(binary, ""), result.get("message", "") + "\n"
        name = file + test.removeprefix(binary)
        results.add(name, result["status"], file, _why(printed), crashed=not _ASSERTION.search(printed))
    return results.by_id


def is_error(event: Json) -> bool:
    return event.get("reason") == "compiler-message" and table(event.get("message")).get("level") == "error"


def parse(text: str, root: str, select: Collection[str] = ()) -> Parsed:
    results = Results(root)
    sources: dict[str, str] = {}
    errors: dict[str, list[Json]] = {}
    lines = []
    for line in text.split("\n"):
        event: Json = next(json_lines(line), {})
        source = results.relative(string(table(event.get("target")), "src_path"))
        if "reason" not in event:
            lines.append(printable(line))
        elif is_error(event):
            errors.setdefault(source, []).append(table(event.get("message")))
            lines.append(printable(string(errors[source][-1], "rendered")))
        elif event.get("executable"):
            sources[posixpath.basename(string(event, "executable"))] = source
    for file, messages in errors.items():
        # The parser's errors have no code. Nor has a missing macro, which is properly red.
        unparsed = not messages[0].get("code") and "cannot find" not in string(messages[0], "message")
        broken = unparsed and "/tests/" in f"/{file}"
        rendered = "".join(string(message, "rendered") for message in messages[:3])
        results.add(file, "failed", file, rendered, broken=broken, unloaded=True, crashed=True)
    parsed = Parsed(results=results.by_id, output=results.relative("\n".join(lines)))
    starts = [(index, found) for index, line in enumerate(lines) if (found := _BINARY.match(line))]
    for (start, found), end in zip(starts, [*(index for index, _ in starts[1:]), len(lines)], strict=False):
        file = sources.get(posixpath.basename(found[2]), found[1]) if found[1] else ""
        add_binary(results, parsed, file, lines[start + 1 : end])
        if file and not parsed.running and not any(map(_ENDED.match, lines[start:end])):
            # With several threads, only ends are printed. Tests start in order, at least two at a time.
            waiting = [test for test in select if test.startswith(f"{file}::") and test not in results.by_id]
            parsed.running = sorted(waiting)[:2]
    return parsed


def add_binary(results: Results, parsed: Parsed, file: str, lines: list[str]) -> None:
    """Read the output of one test binary, or without `file` of one crate's documentation tests."""
    listed, _, rest = "\n".join(lines).partition("\nfailures:\n")
    parts = re.split(r"(?m)^---- (.+) stdout ----$", rest.partition("\nfailures:\n")[0])
    printed = dict(zip(parts[1::2], parts[2::2], strict=True))
    for found in filter(None, map(TEST.match, listed.split("\n"))):
        # A documentation test's line number changes with every edit above it.
        name = f"{file}::{found[1]}" if file else re.sub(r" \(line \d+\)", "", found[1])
        if found[2]:
            output = printed.get(found[1], "")
            source = file or name.partition(" - ")[0]
            crashed = not _ASSERTION.search(output)
            results.add(name, _STATUS[found[2]], source, _why(output), crashed=crashed)
        else:
            parsed.running.append(results.name(name))
    parsed.running += re.findall(r"(?m)^test (\S+) has been running for over", listed)
    has_ended = any(map(_ENDED.match, lines))
    if re.search(r"(?m)^running \d+ test", listed) and not has_ended:
        parsed.problem = f"The test process of {results.name(file or 'the documentation')} died."
        parsed.died = True


def _why(printed: str) -> str:
    found = re.search(r"(?m)^thread .{0,500} panicked at (.*):\n", printed)
    if found is None:
        return printed
    reason = printed[found.end() :].partition("\nnote: run with")[0]
    return f"{' '.join(reason.split())[:500]}\nat {found[1]}"
