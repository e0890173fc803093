"""Rust's coverage, from `-C instrument-coverage` and LLVM's tools."""

import bisect
import json

from doggedly.ecosystems.common import coverage
from doggedly.ecosystems.common.coverage import Point, Span
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import BadReport, Job, Results, read_folder

# The format of the counters changes with LLVM's major version, so the tools must be of the compiler's.
_BEFORE = r"""
major=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
for tool in "$(rustc --print target-libdir)/../bin/llvm-cov" "llvm-cov-$major" llvm-cov; do
  if "$tool" --version 2>/dev/null | grep -q "version $major\."; then cov=$tool; break; fi
done
if [ -n "$cov" ] && [ -z "$RUSTC_WORKSPACE_WRAPPER$RUSTDOC" ]; then
  export RUSTC_WORKSPACE_WRAPPER="$here/bin/instrumented-rustc" RUSTDOC="$here/bin/instrumented-rustdoc"
  export LLVM_PROFILE_FILE="$here/profiles/%m.profraw"
fi
"""
_AFTER = r"""
if [ -n "$cov" ]; then
  { sed -n 's/^{"reason":"compiler-artifact".*"executable":"\([^"]*\)".*/\1/p' "$here/report"
    find "$here/doctests" -type f -name rust_out; } 2>/dev/null | sort -u >"$here/programs"
  set --
  while IFS= read -r program; do set -- "$@" -object "$program"; done <"$here/programs"
  while IFS= read -r file; do set -- "$@" -sources "$(cat "$here/root")/$file"; done <"$here/sources"
  merge=$(echo "$cov" | sed 's/llvm-cov\([-0-9]*\)$/llvm-profdata\1/')
  "$merge" merge -sparse -failure-mode=all "$here/profiles" -o "$here/merged" 2>/dev/null &&
    "$cov" export -skip-functions -skip-expansions -instr-profile "$here/merged" "$@" \
      >"$here/coverage/$$.json" 2>/dev/null
  : >"$here/measured"
fi
"""
_NO_TOOLS = "LLVM's tools are missing (run `rustup component add llvm-tools`)"

_Segments = list[tuple[Point, bool | None]]


def asked(job: Job) -> list[str]:
    return [file for file in job.cover if file.endswith(".rs") and "\n" not in file]


def prepare(job: Job) -> tuple[str, str]:
    """Shell code to run before and after `cargo test`, with the exchange folder in `$here`."""
    if not asked(job):
        return "", ""
    (job.exchange / "coverage").mkdir()
    (job.exchange / "sources").write_text("".join(f"{file}\n" for file in asked(job)), encoding="utf-8")
    # Only the workspace's crates, so that dependencies are not rebuilt.
    job.program("instrumented-rustc", 'exec "$@" -C instrument-coverage')
    # llvm-cov needs the programs of documentation tests, and keeping them is an unstable option.
    keep = f"-C instrument-coverage -Z unstable-options --persist-doctests {job.quoted('doctests')}"
    job.program("instrumented-rustdoc", f'RUSTC_BOOTSTRAP=1 exec rustdoc "$@" {keep}')
    return _BEFORE, _AFTER


def measure(job: Job) -> dict[str, FileCoverage | str]:
    if not (job.exchange / "measured").exists():
        return dict.fromkeys(asked(job), _NO_TOOLS)
    exports = [_segments(text, job.root()) for text in read_folder(job.exchange, "coverage")]
    found: dict[str, FileCoverage | str] = {}
    for file in asked(job):
        spans = coverage.spans(job, file)
        counted = [export[file] for export in exports if file in export]
        if spans is None:
            found[file] = coverage.UNREADABLE
        elif counted:
            seen = {line: {_ran(span, each) for each in counted} for line, span in spans.items()}
            inner = [line for line, span in spans.items() if span.in_function and seen[line] != {None}]
            found[file] = coverage.summary({line: True in seen[line] for line in inner})
        else:
            unbuilt = {line: False for line, span in spans.items() if span.in_function}
            found[file] = coverage.summary(unbuilt, "it is not part of any program that the tests built")
    return found


def _segments(text: str, root: str) -> dict[str, _Segments]:
    """For each file, the places from which on code did run, did not, or is not counted."""
    names = Results(root)
    try:
        return {
            names.relative(file["filename"]): [
                ((int(line), int(column) - 1), count > 0 if counted else None)
                for line, column, count, counted, *_ in file["segments"]
            ]
            for file in json.loads(text)["data"][0]["files"]
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise BadReport("The coverage report is not valid.") from error


def _ran(span: Span, segments: _Segments) -> bool | None:
    first = max(bisect.bisect_right(segments, span.start, key=lambda segment: segment[0]) - 1, 0)
    last = bisect.bisect_left(segments, span.end, key=lambda segment: segment[0])
    return next((ran for _, ran in segments[first:last] if ran is not None), None)
