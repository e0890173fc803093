"""`go test`: its JSON events, and its coverage profiles."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping

from doggedly.base.text import Json
from doggedly.ecosystems.common import coverage
from doggedly.ecosystems.common.coverage import Point, Span
from doggedly.ecosystems.common.events import json_lines, string
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job, Parsed, Results, Status, read_folder, read_text
from doggedly.sandbox.environment import Completed

_BLOCK = re.compile(r"(?m)^(.+):(\d{1,9})\.(\d{1,9}),(\d{1,9})\.(\d{1,9}) \d+ (\d+)$")
_STARTS_PROGRAMS = re.compile(r"\bexec\.Command|\btestscript\.")

_Blocks = dict[tuple[Point, Point], bool]

_SHIM = """[ "$1" = test ] || exec "$real" "$@"
skip= profile= tags= race=
shift
for word; do
  shift
  case $skip in run) skip=; continue;; profile) skip=; profile=$word; continue;;
    tags) skip=; tags=-tags=$word;; esac
  case $word in
    -failfast|--failfast|-failfast=*) continue;;
    -tags|--tags) skip=tags;;
    -tags=*|--tags=*) tags=$word;;
    -race|--race) race=$word;;
    -run) [ -z "$names" ] || { skip=run; continue; };;
    -run=*) [ -z "$names" ] || continue;;
    -coverpkg) [ -z "$cover" ] || { skip=run; continue; };;
    -coverpkg=*) [ -z "$cover" ] || continue;;
    -coverprofile) [ -z "$cover" ] || { skip=profile; continue; };;
    -coverprofile=*) [ -z "$cover" ] || { profile=${word#*=}; continue; };;
    [!-]*...) if [ -s "$here/packages" ]; then
      found=$("$real" list -e -find "$word" 2>/dev/null | grep -Fx -f "$here/packages")
      set -- "$@" ${found:-"$word"}; continue
    fi;;
  esac
  set -- "$@" "$word"
done
[ -z "$names" ] || set -- -vet=off "-run=$names" "$@"
[ -z "$cover" ] || set -- "-coverpkg=$cover" "-coverprofile=$here/coverage/$$" "$@"
"$real" test -json -count=1 "$@" >>"$here/report" 2>&1
status=$?
[ -z "$cover" ] || "$real" list -e -find $race ${tags:+"$tags"} \\
  -f '{{range .IgnoredGoFiles}}{{$.ImportPath}}/{{println .}}{{end}}' \\
  $(echo "$cover" | tr , ' ') >>"$here/left-out" 2>/dev/null
[ -z "$profile" ] || cp "$here/coverage/$$" "$profile"
exit $status"""
_TEST_ID = re.compile(r"(.+?)\.((?:Test|Example|Fuzz)\w*)(?:/.*)?")
_PANIC = re.compile(r"panic: |fatal error: ")
_STATUS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NOISE = re.compile(r"\s*(?:=== |--- |FAIL\b|PASS$|# |$)")
_OWN_FAULT = re.compile(r"_test\.go:\d+:\d+: (?:syntax error|expected |.*not used|missing import path)")


def _import_paths(job: Job, files: Iterable[str]) -> dict[str, str]:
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


def _names_in_profile(job: Job) -> dict[str, str]:
    files = [file for file in job.cover if file.endswith(".go") and not file.endswith("_test.go")]
    packages = _import_paths(job, files)
    return {file: f"{package}/{posixpath.basename(file)}" for file, package in packages.items()}


def measure_coverage(job: Job) -> dict[str, FileCoverage | str]:
    profiles = read_folder(job.exchange, "coverage")
    blocks: defaultdict[str, _Blocks] = defaultdict(dict)
    for found in (found for profile in profiles for found in _BLOCK.finditer(profile)):
        place = (int(found[2]), int(found[3]) - 1), (int(found[4]), int(found[5]) - 1)
        blocks[found[1]][place] = blocks[found[1]].get(place, False) or found[6] != "0"
    # A test program that panics writes no profile.
    report = read_text(job.exchange, "report") or ""
    complete = bool(profiles) and '"Output":"panic: ' not in report
    left_out = set((read_text(job.exchange, "left-out") or "").split("\n")).difference(blocks)
    return {
        file: FileCoverage(run=[], missed=[])
        if name in left_out
        else _file_coverage(job, file, blocks.get(name), complete)
        for file, name in _names_in_profile(job).items()
    }


def _file_coverage(job: Job, file: str, blocks: _Blocks | None, complete: bool) -> FileCoverage | str:
    spans = coverage.spans(job, file)
    if spans is None:
        return coverage.UNREADABLE
    source = coverage.source_of(job, file) or b""
    doubt = None
    if not complete:
        doubt = "a test program ended without writing its coverage"
    elif _may_run_as_a_program(job, file, source):
        doubt = "tests may run it in another process"
    ran = {line: _ran(span, blocks) if blocks else False for line, span in spans.items() if span.in_function}
    return coverage.summary(ran, doubt)


def _ran(span: Span, blocks: _Blocks) -> bool | None:
    around = [place for place in blocks if place[0] <= span.start < place[1]]
    within = [place for place in blocks if span.start <= place[0] < span.end]
    return blocks[max(around)] if around else blocks[min(within)] if within else None


def _may_run_as_a_program(job: Job, file: str, source: bytes) -> bool:
    """Any test may build and start a command. A library's own tests may start themselves again."""
    is_command = re.search(rb"(?m)^package main\b", source)
    tests = [test for test in job.files if test.endswith("_test.go")]
    near = [test for test in tests if is_command or posixpath.dirname(test) == posixpath.dirname(file)]
    return any(_STARTS_PROGRAMS.search(read_text(job.tree, test) or "") for test in near)


class GoTest:
    name = "go"
    pattern = re.compile(r"(?<![\w./-])go test\b")
    install = "Install Go"
    measure = staticmethod(measure_coverage)

    async def execute(self, job: Job) -> Completed:
        tests = [_TEST_ID.fullmatch(test) for test in job.select]
        packages = {found[1] if found else test for test, found in zip(job.select, tests, strict=True)}
        packages = packages or set(_import_paths(job, filter(_is_test, job.only)).values())
        (job.exchange / "packages").write_text("".join(f"{name}\n" for name in packages), encoding="utf-8")
        (job.exchange / "coverage").mkdir()
        names = "|".join(sorted({found[2] for found in tests if found})) if all(tests) else ""
        cover = ",".join(sorted(set(map(posixpath.dirname, _names_in_profile(job).values()))))
        settings = f"names={shlex.quote(names and f'^({names})$')} cover={shlex.quote(cover)}"
        job.shim("go", f"{settings}\n{_SHIM}")
        return await job.execute()

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        text = read_text(job.exchange, "report")
        if text is None:
            return None
        parsed = parse(text, job.root(), _test_files(job))
        if completed.exit_code and not parsed.results and "no packages to test" not in text:
            parsed.problem = f"go test could not run: {parsed.output.strip()[:300]}"
        return parsed


def _is_test(file: str) -> bool:
    return file.endswith("_test.go")


def _test_files(job: Job) -> dict[str, str]:
    """Find the file of each test, and one for each package, since go's events name neither."""
    files = {}
    for file, package in _import_paths(job, filter(_is_test, job.files)).items():
        files[package] = files[f"{package}/{posixpath.basename(file)}"] = file
        for name in re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", read_text(job.tree, file) or ""):
            files[f"{package}.{name}"] = file
    return files


def parse(text: str, root: str, files: Mapping[str, str]) -> Parsed:
    stream = _Stream(Results(root), files)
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


class _Stream:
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
            if _PANIC.match(output):
                self.crashed.add(f"{package}.{(test or self.latest.get(package, '')).partition('/')[0]}")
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
            found = _TEST_ID.fullmatch(name)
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
