"""Which of some lines a test run executed. Each language has a module that reads what its runs leave."""

from collections import defaultdict
from collections.abc import Mapping

from doggedly.base.text import first_few, one_line, printable
from doggedly.ecosystems.common.report import Coverage, FileCoverage
from doggedly.ecosystems.common.runner import BadReport, Job, Runner

_MAX_NAMED = 3


def collect(runner: Runner, job: Job, *, finished: bool) -> Coverage:
    """Never fails: what cannot be measured is left out, with the reason."""
    found: Mapping[str, FileCoverage | str] = {}
    otherwise = f"the {runner.name} runner does not measure such a file"
    if runner.measure is None:
        otherwise = "this test command gives no coverage"
    elif not finished:
        otherwise = "the test run did not finish"
    else:
        try:
            found = runner.measure(job)
        except BadReport:
            otherwise = "the coverage data is too large or malformed"
    files = {}
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for file in job.cover:
        entry = found.get(file, otherwise)
        if isinstance(entry, str):
            reasons[entry].append(one_line(printable(file), 200))
        else:
            files[file] = entry
    sentences = [
        f"Coverage of {first_few(names, _MAX_NAMED)} is unknown: {why}." for why, names in reasons.items()
    ]
    return Coverage(files=files, unmeasured=" ".join(sentences) or None)
