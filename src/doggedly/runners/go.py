"""`go test`, through its JSON events."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from doggedly.core.ports.sandbox import Completed
from doggedly.runners.events import objects, string
from doggedly.runners.results import Results, Status, read_text
from doggedly.runners.runner import Findings, Job

_SHIM = """[ "$1" = test ] || exec "$real" "$@"
shift
for word; do shift; case $word in -failfast|--failfast|-failfast=*) ;; *) set -- "$@" "$word";; esac; done
exec "$real" test -json -count=1 "$@" >>REPORT 2>&1"""
_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NOISE = re.compile(r"\s*(?:=== |--- |FAIL\b|PASS$|# |$)")
_OWN_FAULT = re.compile(r"_test\.go:\d+:\d+: (?:syntax error|expected |.*not used|missing import path)")


class GoTest:
    name = "go"
    pattern = re.compile(r"(?<![\w./-])go test\b")
    install = "Install Go"
    measure = None

    async def execute(self, job: Job) -> Completed:
        folders = {posixpath.dirname(file) for file in job.only if file.endswith("_test.go")}
        for file in job.files if folders else []:
            if (
                file.endswith("_test.go")
                and posixpath.dirname(file) not in folders
                and (path := job.regular(file))
            ):
                path.unlink()
        job.shim("go", _SHIM.replace("REPORT", job.quoted("report")))
        return await job.execute()

    def read(self, job: Job, completed: Completed) -> Findings | None:
        text = read_text(job.exchange, "report")
        if text is None:
            return None
        findings = parse(text, job.root(), _files(job))
        if completed.exit_code and not findings.results and "no packages to test" not in text:
            findings.problem = f"go test could not run: {findings.output.strip()[:300]}"
        return findings


def _files(job: Job) -> dict[str, str]:
    """The file of each test, and one for each package: go's events name neither."""
    modules = {}
    for file in (file for file in job.files if posixpath.basename(file) == "go.mod"):
        if found := re.search(r'(?m)^module\s+"?([^\s"]+)', read_text(job.tree, file) or ""):
            modules[posixpath.dirname(file)] = found[1]
    files = {}
    for file in (file for file in job.files if file.endswith("_test.go")):
        top = max((top for top in modules if not top or file.startswith(top + "/")), key=len, default=None)
        if top is not None:
            package = posixpath.dirname(posixpath.join(modules[top], file[len(top) :].lstrip("/")))
            files[package] = files[f"{package}/{posixpath.basename(file)}"] = file
            for name in re.findall(
                r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", read_text(job.tree, file) or ""
            ):
                files[f"{package}.{name}"] = file
    return files


def parse(text: str, root: str, files: Mapping[str, str]) -> Findings:
    stream = _Stream(Results(root), files)
    for line in text.split("\n"):
        if event := next(objects(line), None):
            stream.event(event)
        elif line:
            stream.plain(line)
    names = [stream.results.name(f"{package}.{test}") for package, test in stream.running]
    problem = f"The test process died in {names[-1]}." if names else None
    shown = stream.results.relative("\n".join(stream.shown) + "\n")
    return Findings(results=stream.results.by_id, problem=problem, running=names, output=shown)


class _Stream:
    def __init__(self, results: Results, files: Mapping[str, str]) -> None:
        self.results, self.files = results, files
        self.printed: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.running: dict[tuple[str, str], None] = {}
        self.failed: set[str] = set()
        self.shown: list[str] = []
        self.compiling = ""

    def plain(self, line: str) -> None:
        """The compiler's messages, which only Go 1.24 and later wrap in events."""
        self.shown.append(line)
        if found := re.match(r"# (\S+)", line):
            self.compiling = found[1].removesuffix("_test")
        elif found := re.match(r"FAIL\t(\S+) \[\w+ failed\]", line):
            self.package_failed(found[1])
        else:
            self.printed[self.compiling, ""].append(line)

    def event(self, event: dict[str, Any]) -> None:
        action, output = string(event, "Action"), string(event, "Output").rstrip("\n")
        key = package, test = string(event, "Package"), string(event, "Test")
        if action == "build-output":
            self.plain(output)
        elif action == "output":
            self.printed[key].append(output)
            if not output.lstrip().startswith(("=== ", "--- PASS")):
                self.shown.append(output)
        elif action == "run" and test and not test.startswith("Benchmark"):
            self.running[key] = None
        elif action in _STATUS and test:
            self.finish(package, test, _STATUS[action])
        elif action == "fail":
            for _, unfinished in [key for key in self.running if key[0] == package]:
                self.finish(package, unfinished, "failed")
            self.package_failed(package)

    def finish(self, package: str, test: str, status: Status) -> None:
        self.running.pop((package, test), None)
        lines = [line.strip() for line in self.printed.pop((package, test), []) if not _NOISE.match(line)]
        file = self.files.get(f"{package}.{test.partition('/')[0]}", "")
        self.results.add(f"{package}.{test}", status, file, "\n".join(lines[:20]))
        if status == "failed":
            self.failed.add(package)

    def package_failed(self, package: str) -> None:
        if package in self.failed:
            return
        self.failed.add(package)
        printed = [line for line in self.printed[package, ""] if not _NOISE.match(line)]
        message = "\n".join((printed or self.printed[self.compiling, ""])[:20])[:10_000]
        named = re.search(r"[\w.-]{1,200}_test\.go", message)
        file = self.files.get(f"{package}/{named[0]}" if named else package, "")
        self.results.add(
            package, "failed", file, message, broken=bool(_OWN_FAULT.search(message)), unloaded=True
        )
