"""Turning the events of `go test -json` into results."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from doggedly.base.text import Json
from doggedly.ecosystems.common.events import json_lines, string
from doggedly.ecosystems.common.runner import Job, Parsed, Results, Status, read_text

TEST_ID = re.compile(r"(.+?)\.((?:Test|Example|Fuzz)\w*)(?:/.*)?")
_PANIC = re.compile(r"panic: |fatal error: ")
_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NOISE = re.compile(r"\s*(?:=== |--- |FAIL\b|PASS$|# |$)")
_OWN_FAULT = re.compile(r"_test\.go:\d+:\d+: (?:syntax error|expected |.*not used|missing import path)")


def selection(tests: Sequence[str]) -> dict[str, list[str]]:
    """List the test functions to run in each package. If an id names none, each list is empty, for all."""
    found = [TEST_ID.fullmatch(test) for test in tests]
    names: dict[str, set[str]] = {}
    for test, parts in zip(tests, found, strict=True):
        names.setdefault(parts[1] if parts else test, set()).add(parts[2] if parts else "")
    is_exact = all(found)
    return {package: sorted(each) if is_exact else [] for package, each in names.items()}


def run_pattern(names: Iterable[str]) -> str:
    joined = "|".join(sorted(set(names)))
    return joined and f"^({joined})$"


def import_paths(job: Job, files: Iterable[str]) -> dict[str, str]:
    """Find the package of each of these files that lies in a module."""
    modules = {}
    for file in (file for file in job.files if posixpath.basename(file) == "go.mod"):
        if found := re.search(r'(?m)^module\s+"?([^\s"]+)', read_text(job.tree, file) or ""):
            modules[posixpath.dirname(file)] = found[1]
    paths = {}
    for file in files:
        top = max((top for top in modules if not top or file.startswith(top + "/")), key=len, default=None)
        if top is not None:
            paths[file] = posixpath.dirname(posixpath.join(modules[top], file[len(top) :].lstrip("/")))
    return paths


def is_test(file: str) -> bool:
    return file.endswith("_test.go")


def test_files(job: Job) -> dict[str, str]:
    """Find the file of each test, and one for each package, since go's events name neither."""
    files = {}
    for file, package in import_paths(job, filter(is_test, job.files)).items():
        files[package] = files[f"{package}/{posixpath.basename(file)}"] = file
        for name in re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", read_text(job.tree, file) or ""):
            files[f"{package}.{name}"] = file
    return files


def parse(text: str, root: str, files: Mapping[str, str]) -> Parsed:
    stream = Stream(Results(root), files)
    for line in text.split("\n"):
        if event := next(json_lines(line), None):
            stream.event(event)
        elif line:
            stream.plain(line)
    stream.mark_crashes()
    names = [stream.results.name(f"{package}.{test}") for package, test in stream.running]
    problem = f"The test process died in {names[-1]}." if names else None
    shown = stream.results.relative("\n".join(stream.shown) + "\n")
    return Parsed(
        results=stream.results.by_id, problem=problem, died=bool(names), running=names, output=shown
    )


class Stream:
    def __init__(self, results: Results, files: Mapping[str, str]) -> None:
        self.results, self.files = results, files
        self.printed: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.running: dict[tuple[str, str], None] = {}
        self.failed: set[str] = set()
        self.shown: list[str] = []
        self.compiling = ""
        self.latest: dict[str, str] = {}
        self.crashed: set[str] = set()

    def plain(self, line: str) -> None:
        """Take a line of the compiler's, which only Go 1.24 and later wrap in events."""
        self.shown.append(line)
        if found := re.match(r"# (\S+)", line):
            self.compiling = found[1].removesuffix("_test")
        elif found := re.match(r"FAIL\t(\S+) \[\w+ failed\]", line):
            self.package_failed(found[1])
        else:
            self.printed[self.compiling, ""].append(line)

    def event(self, event: Json) -> None:
        action, output = string(event, "Action"), string(event, "Output").rstrip("\n")
        key = package, test = string(event, "Package"), string(event, "Test")
        if action == "build-output":
            self.plain(output)
        elif action == "output":
            self.printed[key].append(output)
            if test and output.lstrip().startswith("--- FAIL: "):
                self.latest[package] = test
            if _PANIC.match(output):
                # A test fails and then panics again. In between, a parallel test may have had its turn.
                latest = self.latest.get(package, "")
                culprit = latest if latest and "[recovered" in output else test or latest
                self.crashed.add(f"{package}.{culprit.partition('/')[0]}")
            if not output.lstrip().startswith(("=== ", "--- PASS")):
                self.shown.append(output)
        elif action == "run" and test and not test.startswith("Benchmark"):
            self.running[key] = None
        elif action in _STATUS and test:
            self.finish(package, test, _STATUS[action])
        elif action == "fail":
            for _, unfinished in [key for key in self.running if key[0] == package]:
                self.finish(package, unfinished, "failed")
                self.crashed.add(f"{package}.{unfinished.partition('/')[0]}")
            self.package_failed(package)

    def finish(self, package: str, test: str, status: Status) -> None:
        self.running.pop((package, test), None)
        lines = [line.strip() for line in self.printed.pop((package, test), []) if not _NOISE.match(line)]
        file = self.files.get(f"{package}.{test.partition('/')[0]}", "")
        self.results.add(f"{package}.{test}", status, file, "\n".join(lines[:20]))
        if status == "failed":
            self.failed.add(package)
            self.latest[package] = test

    def mark_crashes(self) -> None:
        """Go credits a panic to a test, to one of its subtests or to neither, so the family shares it."""
        for name, result in self.results.by_id.items():
            found = TEST_ID.fullmatch(name)
            family = f"{found[1]}.{found[2]}" if found else None
            if result["status"] == "failed" and (result.get("unloaded") or family in self.crashed):
                result["crashed"] = True

    def package_failed(self, package: str) -> None:
        if package in self.failed:
            return
        self.failed.add(package)
        printed = [line for line in self.printed[package, ""] if not _NOISE.match(line)]
        message = "\n".join((printed or self.printed[self.compiling, ""])[:20])[:10_000]
        named = re.search(r"[\w.-]{1,200}_test\.go", message)
        file = self.files.get(f"{package}/{named[0]}" if named else package, "")
        broken = bool(_OWN_FAULT.search(message))
        self.results.add(package, "failed", file, message, broken=broken, unloaded=True)
