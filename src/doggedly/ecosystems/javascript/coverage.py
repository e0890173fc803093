"""Coverage of JavaScript and TypeScript, from the logs of `inside/v8_coverage.cjs`."""

import codecs
import re
from collections import defaultdict

from doggedly.ecosystems.common import coverage
from doggedly.ecosystems.common.coverage import Point
from doggedly.ecosystems.common.events import objects, string
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job, read_folder

_SOURCE = re.compile(r"\.(?:[cm]?[jt]s|[jt]sx)$")
_UNSEEN = "some of the tests' code ran in a process that was killed or could not be watched"
_UNMAPPED = "tests run a transformed or built version of it that has no usable source map"


def asked(job: Job) -> dict[str, dict[int, list[Point]]]:
    """Where the statement of each line starts and ends, with columns as JavaScript counts them."""
    found = {}
    for file in filter(_SOURCE.search, job.cover):
        if (spans := coverage.spans(job, file)) is not None:
            lines = (coverage.source_of(job, file) or b"").split(b"\n")
            found[file] = {n: [_utf16(lines, s.start), _utf16(lines, s.end)] for n, s in spans.items()}
    return found


def _utf16(lines: list[bytes], point: Point) -> Point:
    text = lines[point[0] - 1][: point[1]].removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    return point[0], len(text.encode("utf-16-le")) // 2


def measure(job: Job) -> dict[str, FileCoverage | str]:
    logs = [list(objects(text)) for text in read_folder(job.exchange, "coverage")]
    kinds = [{kind for entry in log for kind in entry} for log in logs]
    unseen = any("unseen" in each or ("expected" in each and "saved" not in each) for each in kinds)
    unmapped = {string(entry, "unmapped") for log in logs for entry in log} - {""}
    seen: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for entry in (entry for log in logs for entry in log if isinstance(entry.get("lines"), dict)):
        lines = seen[string(entry, "file")]
        lines.update({line: ran is True or lines.get(line, False) for line, ran in entry["lines"].items()})
    doubt = _UNSEEN if unseen else None if logs else "the tests use no runner that can be measured"
    built = not unmapped.issubset(job.files)
    found: dict[str, FileCoverage | str] = {}
    for file in filter(_SOURCE.search, job.cover):
        spans = coverage.spans(job, file)
        if spans is None:
            found[file] = coverage.UNREADABLE
            continue
        ran = {line: seen[file].get(str(line)) if file in seen else False for line in spans}
        hidden = file in unmapped or (built and file not in seen)
        found[file] = coverage.summary(ran, _UNMAPPED if hidden else doubt)
    return found
