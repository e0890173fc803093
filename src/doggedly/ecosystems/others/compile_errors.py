"""A build that fails before any test runs. Each file that the compiler blames becomes a failed result."""

import re
from collections import defaultdict

from doggedly.base.text import printable
from doggedly.ecosystems.common.runner import Job, Parsed, Results, only_file, read_text

_ERRORS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<file>.+?\.\w+):\d+(?::\d+)?: (?:fatal )?error: (?P<why>.*)",  # gcc, clang, javac
        r"(?:\S*ld: )?(?P<file>[^:]+\.\w+):(?:\d+|\(\S+\)):(?:\(\S+\):)? (?P<why>undefined reference.*)",
        r"\[ERROR\] (?P<file>.+?\.\w+):\[\d+,\d+\] (?P<why>.*)",  # Maven
        r"(?:\[ERROR\]|e:) (?:file://)?(?P<file>.+?\.kt):(?:\d+:\d+| \(\d+, \d+\):?) (?P<why>.*)",
        r"(?:PHP )?(?:Parse|Fatal) error: +(?P<why>.*) in (?P<file>.+?\.php)(?: on line |:)\d+",
    )
]
_SYNTAX = re.compile(r"\bexpected\b(?! ')|^expected |illegal start|reached end of file|syntax error")
_MAX_LINE = 2000


def read(job: Job) -> Parsed | None:
    root = job.root()
    results = Results(root)
    errors: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for line in printable(read_text(job.exchange, "printed") or "").split("\n"):
        found = next(filter(None, (error.match(line[:_MAX_LINE]) for error in _ERRORS)), None)
        if found:
            # Gradle may print a task's name straight before the path.
            errors[found["file"].strip().split(root + "/")[-1]][found["why"]] = None
    for name, reasons in errors.items():
        if file := only_file(job.files, name):
            broken = "test" in file.lower() and _SYNTAX.search(next(iter(reasons))) is not None
            message = "\n".join([*reasons][:10])
            results.add(file, "failed", file, message, broken=broken, unloaded=True, crashed=True)
    return Parsed(results=results.by_id) if results.by_id else None
