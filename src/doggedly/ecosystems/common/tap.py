"""The Test Anything Protocol: from any command that prints it, from node-tap's files, and from `prove`."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from doggedly.base.text import one_line, printable
from doggedly.ecosystems.common import runner
from doggedly.ecosystems.common.runner import Job, Parsed, Results, Status, read_text
from doggedly.sandbox.environment import Completed

_POINT = re.compile(r"( *)(not )?ok(?: +(\d+))?(?: +(?:- +|-$)?(.*))?")
_PLAN = re.compile(r"1\.\.(\d{1,9})(?: *#.*)?")
_DIRECTIVE = re.compile(r"(?:^|(?<=\s))# *(?:(skip|todo)\S*(?:\s.*)?|time=\S+)$", re.IGNORECASE)
_EXCEPTION = re.compile(
    r"(?m)^\s*(?:tapCaught: |failureType: 'uncaught|(?:type|name): '?(?!Assert)\w+Error\b)"
)
_MAX_DEPTH = 20
_MAX_NOTES = 60


@dataclass
class _Point:
    name: str
    status: Status
    indent: int
    inner: list["_Point"]
    is_group: bool
    notes: list[str] = field(default_factory=list)


@dataclass
class _Stream:
    points: list[_Point] = field(default_factory=list)
    plans: list[int] = field(default_factory=list)
    bailed: str | None = None

    @property
    def fault(self) -> str | None:
        """Why the stream is incomplete."""
        if self.bailed is not None:
            return f"it gave up: {one_line(self.bailed, 200)}"
        if not self.plans:
            return "it ended without a plan"
        ran, planned = len(self.points), sum(self.plans)
        return None if ran == planned else f"it planned {planned:,} tests and ran {ran:,}"


def _read(text: str) -> _Stream:
    """Subtests are indented, and come before the point that sums them up."""
    stream = _Stream()
    points = stream.points
    in_yaml = announced = False
    for line in printable(text).split("\n"):
        bare = line.strip()
        if points and (in_yaml or (bare == "---" and line.startswith(" " * (points[-1].indent + 1)))):
            in_yaml = bare != "..."
            points[-1].notes += [line][: _MAX_NOTES - len(points[-1].notes)]
        elif (found := _POINT.fullmatch(line.rstrip())) and len(found[1]) <= 4 * _MAX_DEPTH:
            points.append(_point(found, points, announced))
            announced = False
        elif found := _PLAN.fullmatch(bare):
            announced = line.startswith(" ")
            stream.plans += [] if announced else [int(found[1])]
        elif line.startswith("Bail out!"):
            stream.bailed = line.removeprefix("Bail out!")
        elif bare.startswith("#") and points and not bare.startswith("# Subtest"):
            points[-1].notes += [bare.lstrip("# ")][: _MAX_NOTES - len(points[-1].notes)]
    return stream


def _point(found: re.Match[str], earlier: list[_Point], announced: bool) -> _Point:
    indent, text = len(found[1]), found[4] or ""
    directive = _DIRECTIVE.search(text[:2000])
    name = (text[: directive.start()] if directive else text).strip().replace("\\#", "#")
    status: Status = "skipped" if directive and directive[1] else "failed" if found[2] else "passed"
    inner = []
    while earlier and earlier[-1].indent > indent:
        inner.append(earlier.pop())
    name = name or f"test {found[3] or ''}".strip()
    return _Point(name, status, indent, inner[::-1], announced or bool(inner))


def _walk(points: list[_Point], prefix: str) -> Iterator[tuple[str, _Point]]:
    for point in points:
        yield from _walk(point.inner, f"{prefix}{point.name} > ")
        yield prefix + point.name, point


def _add(results: Results, test: str, file: str, point: _Point) -> None:
    cause = point
    while failed := [inner for inner in cause.inner if inner.status == "failed"]:
        cause = failed[0]
    notes = "\n".join(note.strip() for note in cause.notes if note.strip() not in ("---", "..."))
    results.add(test, point.status, file, f"{cause.name}\n{notes}", crashed=bool(_EXCEPTION.search(notes)))


def parse(text: str, root: str) -> Parsed | None:
    """Return None unless the text is TAP, since many programs print a line that starts with "ok"."""
    stream = _read(text)
    if not ((stream.points and stream.plans) or re.search(r"(?m)^TAP version \d+", text)):
        return None
    results = Results(root)
    for test, point in _walk(stream.points, ""):
        _add(results, test, "", point)
    problem = stream.fault and f"The TAP output is incomplete: {results.relative(stream.fault)}."
    return Parsed(results=results.by_id, problem=problem)


def _add_fault(results: Results, file: str, stream: _Stream, text: str) -> None:
    if stream.fault:
        message = f"The file did not finish: {stream.fault}\n{text[-1000:]}"
        results.add(file, "failed", file, message, unloaded=not stream.points, crashed=True)


def parse_node_tap(texts: Sequence[str], root: str) -> Parsed:
    """Each text starts with its file. A test is a group: its assertions' names are mostly the same."""
    results = Results(root)
    for file, _, text in sorted(text.partition("\n") for text in texts):
        stream = _read(text)
        loose = [point for point in stream.points if not point.is_group and point.status != "skipped"]
        for test, point in _walk(stream.points, f"{file} > "):
            if point.is_group or point.status == "skipped":
                _add(results, test, file, point)
        if loose and not stream.fault:
            failed = any(point.status == "failed" for point in loose)
            _add(results, file, file, _Point(file, "failed" if failed else "passed", 0, loose, True))
        _add_fault(results, file, stream, text)
    return Parsed(results=results.by_id)


class Prove:
    """Perl's harness, which can keep the TAP of each file."""

    name = "prove"
    pattern = runner.calls("prove")
    install = "Install Perl"
    measure = None

    async def execute(self, job: Job) -> Completed:
        files = job.test_files()
        scripts = shlex.join(os.path.relpath(f, job.folder or ".") for f in files if f.endswith(".t"))
        others = 'for word; do shift; case $word in *.t|t|t/|xt|xt/) ;; *) set -- "$@" "$word";; esac; done'
        # Failures are explained on standard error, which only `--merge` keeps beside them.
        job.shim("prove", f'{others if scripts else ""}\nexec "$real" --merge "$@" {scripts}')
        return await job.execute(variables={"PERL_TEST_HARNESS_DUMP_TAP": str(job.exchange / "tap")})

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        top = job.exchange / "tap"
        names = sorted(os.path.relpath(os.path.join(at, n), top) for at, _, ns in os.walk(top) for n in ns)
        results = Results(job.root())
        left = runner.MAX_REPORT_BYTES
        for name in names:
            file, text = os.path.join(job.folder, name), read_text(job.exchange, f"tap/{name}", left) or ""
            left -= len(text)
            stream = _read(text)
            for test, point in _walk(stream.points, f"{file} > "):
                _add(results, test, file, point)
            _add_fault(results, file, stream, text)
        return Parsed(results=results.by_id) if names else None
