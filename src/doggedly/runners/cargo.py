"""`cargo test`. Stable Rust has no machine-readable test report, so this reads what it prints."""

import posixpath
import re
import shlex
from typing import Any

from doggedly.core.ports.sandbox import Completed
from doggedly.core.text import printable
from doggedly.runners import cargo_targets
from doggedly.runners.coverage import rust as coverage
from doggedly.runners.events import objects, string
from doggedly.runners.results import BadReport, Results, Status, read_text
from doggedly.runners.runner import Findings, Job

_ARGUMENTS = """case $1 in test|t) shift;; *) exec "$real" "$@";; esac
dashes=-- cov=
for word; do
  shift
  case $word in
    -q|--quiet|--no-fail-fast|--nocapture|--no-capture|--show-output) continue;;
    --all-targets|--tests) [ -z "$targets" ] || continue;;
    --exact) [ -z "$names" ] || continue;;
    --lib|--bins|--doc|--test|--bin) targets=;;
    --) dashes=;;
  esac
  set -- "$@" "$word"
done
[ -z "$names" ] || set -- "$@" $dashes --exact $names"""
_RUN = '"$real" test --no-fail-fast --message-format=json $targets "$@" >>"$here/report" 2>&1; status=$?'
_MAX_BUILDS = 5
_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_BINARY = re.compile(r"\s+Running (?:unittests )?(\S+) \((\S+)\)$|\s+Doc-tests (\S+)$")
_ASSERTION = re.compile(
    r"(?m)^(?:(?:snapshot )?assertion |note: (?:test did not panic|panic did not contain)|Test compiled succ)"
    r"|panicked at '(?:snapshot )?assertion "
)
_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?")


class CargoTest:
    name = "cargo"
    pattern = re.compile(r"(?<![\w./-])cargo t(?:est)?\b")
    install = "Install Rust"
    measure = staticmethod(coverage.measure)

    async def execute(self, job: Job) -> Completed:
        """Cargo runs nothing if one test file does not compile, so that file is emptied and it runs again."""
        before, after = coverage.prepare(job)
        variables = {"CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false"}
        # A manifest may name its targets otherwise than their files suggest. Cargo then refuses at once.
        for targets in dict.fromkeys([cargo_targets.options(job), ""]):
            settings = f"targets={shlex.quote(targets)} names={shlex.quote(cargo_targets.names(job))}"
            job.shim("cargo", "\n".join([settings, _ARGUMENTS, before, _RUN, after, "exit $status"]))
            (job.exchange / "report").unlink(missing_ok=True)
            first = completed = await job.execute(variables=variables)
            if completed.timed_out or '"reason":' in _report_so_far(job):
                break
        emptied: set[str] = set()
        for _ in range(_MAX_BUILDS - 1):
            failing = _failing_test_files(job) - emptied
            if not failing or completed.timed_out:
                break
            emptied |= failing
            for path in filter(None, map(job.regular, failing)):
                path.unlink()
                path.write_text("fn main() {}\n")
            completed = await job.execute(variables=variables)
        return Completed(exit_code=first.exit_code, output=completed.output, timed_out=completed.timed_out)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        text = read_text(job.exchange, "report")
        if text is None:
            return None
        findings = parse(text, job.root())
        cargo_targets.locate(job, findings.results)
        if completed.exit_code and not findings.results and not findings.problem:
            findings.problem = f"cargo test could not run: {findings.output.strip()[-400:]}"
        return findings


def _report_so_far(job: Job) -> str:
    try:
        return read_text(job.exchange, "report") or ""
    except BadReport:
        return ""


def _failing_test_files(job: Job) -> set[str]:
    text = _report_so_far(job)
    results = Results(job.root())
    targets = [_part(event, "target") for event in objects(text) if _is_error(event)]
    files = {
        results.relative(string(t, "src_path")) for t in targets if t.get("kind") in (["test"], ["example"])
    }
    return files & set(job.files)


def _part(event: dict[str, Any], key: str) -> dict[str, Any]:
    value = event.get(key)
    return value if isinstance(value, dict) else {}


def _is_error(event: dict[str, Any]) -> bool:
    return event.get("reason") == "compiler-message" and _part(event, "message").get("level") == "error"


def parse(text: str, root: str) -> Findings:
    results = Results(root)
    sources: dict[str, str] = {}
    errors: dict[str, list[dict[str, Any]]] = {}
    lines = []
    for line in text.split("\n"):
        event = next(objects(line), {})
        source = results.relative(string(_part(event, "target"), "src_path"))
        if "reason" not in event:
            lines.append(printable(line))
        elif _is_error(event):
            errors.setdefault(source, []).append(_part(event, "message"))
            lines.append(printable(string(errors[source][-1], "rendered")))
        elif event.get("executable"):
            sources[posixpath.basename(string(event, "executable"))] = source
    for file, messages in errors.items():
        # The parser's errors have no code. Nor has a missing macro, which is properly red.
        unparsed = not messages[0].get("code") and "cannot find" not in string(messages[0], "message")
        broken = unparsed and "/tests/" in f"/{file}"
        rendered = "".join(string(message, "rendered") for message in messages[:3])
        results.add(file, "failed", file, rendered, broken=broken, unloaded=True, crashed=True)
    findings = Findings(results=results.by_id, output=results.relative("\n".join(lines)))
    starts = [(index, found) for index, line in enumerate(lines) if (found := _BINARY.match(line))]
    for (start, found), end in zip(starts, [*(index for index, _ in starts[1:]), len(lines)], strict=False):
        file = sources.get(posixpath.basename(found[2]), found[1]) if found[1] else ""
        _add_binary(results, findings, file, lines[start + 1 : end])
    return findings


def _add_binary(results: Results, findings: Findings, file: str, lines: list[str]) -> None:
    """The output of one test binary, or without `file` of one crate's documentation tests."""
    listed, _, rest = "\n".join(lines).partition("\nfailures:\n")
    parts = re.split(r"(?m)^---- (.+) stdout ----$", rest.partition("\nfailures:\n")[0])
    printed = dict(zip(parts[1::2], parts[2::2], strict=True))
    for found in filter(None, map(_TEST.match, listed.split("\n"))):
        # A documentation test's line number changes with every edit above it.
        name = f"{file}::{found[1]}" if file else re.sub(r" \(line \d+\)", "", found[1])
        if found[2]:
            output = printed.get(found[1], "")
            source = file or name.partition(" - ")[0]
            crashed = not _ASSERTION.search(output)
            results.add(name, _STATUS[found[2]], source, _why(output), crashed=crashed)
        else:
            findings.running.append(results.name(name))
    findings.running += re.findall(r"(?m)^test (\S+) has been running for over", listed)
    if re.search(r"(?m)^running \d+ test", listed) and not any(
        line.startswith("test result:") for line in lines
    ):
        findings.problem = f"The test process of {results.name(file or 'the documentation')} died."


def _why(printed: str) -> str:
    found = re.search(r"(?m)^thread .{0,500} panicked at (.*):\n", printed)
    if found is None:
        return printed
    reason = printed[found.end() :].partition("\nnote: run with")[0]
    return f"{' '.join(reason.split())[:500]}\nat {found[1]}"
