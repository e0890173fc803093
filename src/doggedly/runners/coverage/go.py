"""Go's coverage, from the profiles of `go test -coverprofile`."""

import posixpath
import re
from collections import defaultdict

from doggedly.core.ports.tests import FileCoverage
from doggedly.runners import go_modules
from doggedly.runners.coverage import statements
from doggedly.runners.coverage.statements import Point, Span
from doggedly.runners.results import read_folder, read_text
from doggedly.runners.runner import Job

_BLOCK = re.compile(r"(?m)^(.+):(\d{1,9})\.(\d{1,9}),(\d{1,9})\.(\d{1,9}) \d+ (\d+)$")
_CONSTRAINED = re.compile(rb"(?m)^//(?:go:build| \+build) ")
_PLATFORM = re.compile(
    r"_(?:aix|android|darwin|dragonfly|\w+bsd|illumos|ios|js|linux|plan9|solaris|wasip1|windows|zos"
    r"|386|amd64|arm|arm64|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm)\.go$"
)
_STARTS_PROGRAMS = re.compile(r"\bexec\.Command|\btestscript\.")

_Blocks = dict[tuple[Point, Point], bool]


def asked(job: Job) -> dict[str, str]:
    """Each file's name in a profile."""
    files = [file for file in job.cover if file.endswith(".go") and not file.endswith("_test.go")]
    packages = go_modules.packages(job, files)
    return {file: f"{package}/{posixpath.basename(file)}" for file, package in packages.items()}


def measure(job: Job) -> dict[str, FileCoverage | str]:
    profiles = read_folder(job.exchange, "coverage")
    blocks: defaultdict[str, _Blocks] = defaultdict(dict)
    for found in (found for profile in profiles for found in _BLOCK.finditer(profile)):
        place = (int(found[2]), int(found[3]) - 1), (int(found[4]), int(found[5]) - 1)
        blocks[found[1]][place] = blocks[found[1]].get(place, False) or found[6] != "0"
    # A test program that panics writes no profile.
    report = read_text(job.exchange, "report") or ""
    complete = bool(profiles) and '"Output":"panic: ' not in report
    return {file: _file(job, file, blocks.get(name), complete) for file, name in asked(job).items()}


def _file(job: Job, file: str, blocks: _Blocks | None, complete: bool) -> FileCoverage | str:
    spans = statements.spans(job, file)
    if spans is None:
        return statements.UNREADABLE
    source = statements.source_of(job, file) or b""
    doubt = None
    if not complete:
        doubt = "a test program ended without writing its coverage"
    elif _may_run_as_a_program(job, file, source):
        doubt = "tests may run it in another process"
    elif blocks is None and (_CONSTRAINED.search(source) or _PLATFORM.search(file)):
        doubt = "it may not be built on this platform"
    ran = {line: _ran(span, blocks) if blocks else False for line, span in spans.items() if span.in_function}
    return statements.summary(ran, doubt)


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
