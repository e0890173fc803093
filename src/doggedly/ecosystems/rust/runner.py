"""`cargo test`, nextest and their coverage."""

import bisect
import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import partial

from doggedly.ecosystems.common import coverage
from doggedly.ecosystems.common.coverage import Point, Span
from doggedly.ecosystems.common.events import json_lines, string, table
from doggedly.ecosystems.common.mutant_server import Edit, MutantServer
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import BadReport, Job, Parsed, Results, read_folder, read_text
from doggedly.ecosystems.rust import builds, conditions
from doggedly.ecosystems.rust.mutant_server import RustMutants
from doggedly.ecosystems.rust.report import exact_names, is_error, locate, nextest_results, parse
from doggedly.sandbox.environment import Completed

_ARGUMENTS = """nextest= dashes=-- cov= skip=
case "$1 $2" in "test "*|"t "*) shift;; "nextest run"|"nextest r") shift 2; nextest=1;;
  *) exec "$real" "$@";; esac
[ "$nextest$targets" != 1--doc ] || exit 0
for word; do
  shift
  [ -z "$skip" ] || { skip=; continue; }
  case $word in
    --max-fail) skip=1; continue;;
    --fail-fast|--max-fail=*) continue;;
    -q|--quiet|--no-fail-fast|--nocapture|--no-capture|--show-output) continue;;
    --all-targets|--tests) [ -z "$targets" ] || continue;;
    --exact) [ -z "$names" ] || continue;;
    --lib|--bins|--doc|--test|--bin) targets=;;
    --) dashes=;;
  esac
  set -- "$@" "$word"
done
[ -z "$names" ] || names="$dashes --exact $names"
[ -n "$targets" ] || [ -z "$docs" ] || targets=--doc names="-- $docs" docs="""
_PLAIN = "export CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false"
# A library's file is named for its version and flags, so the cache's build of the base's code can stay beside
# the new one. Tests that call rustc themselves, as with compiletest, would find both.
_BUILD = r"""build="test --message-format=json"
[ -z "$nextest" ] || build="nextest run --cargo-message-format=json"
[ "$targets" = --doc ] || "$real" $build --no-run $targets "$@" $names >"$here/built" 2>>"$here/report"
grep -s '^{"reason":"compiler-artifact".*path+file:' "$here/built" | grep -o '[^"]*/deps/lib[^"/]*-[^"/]*' |
while IFS= read -r library; do
  for other in "${library%-*}"-*; do
    if [ "$other" -ot "$here/root" ] && ! grep -qF "${other%.*}" "$here/built"; then rm -f "$other"; fi
  done
done
# A test may start a program or an example by its path. One that no call has built is the base's.
[ -z "$targets" ] || [ "$alone" = 0 ] ||
sed -n 's,^{"reason":"compiler-artifact".*"executable":"\([^"]*\)/deps/.*,\1,p' "$here/built" 2>/dev/null |
sort -u | while IFS= read -r folder; do
  for other in "$folder"/* "$folder"/examples/*; do
    [ -f "$other" ] && [ -x "$other" ] && [ "$other" -ot "$here/root" ] &&
      ! grep -qF "\"$other\"" "$here/built" && rm -f "$other"
  done
done
# The tests would only fail to build a second time.
if grep -s '^{"reason":"compiler-message".*"level":"error"' "$here/built" >/dev/null; then
  cat "$here/built" >>"$here/report"; exit 101
fi"""
# A project's own name for nextest's report overrides ours, so the report is known by its age.
_RUN = """if [ -z "$nextest" ]; then
  "$real" test --no-fail-fast --message-format=json $targets "$@" $names >>"$here/report" 2>&1; status=$?
  [ -z "$docs" ] ||
    "$real" test --no-fail-fast --message-format=json --doc "$@" -- $docs >>"$here/report" 2>&1 || status=$?
else
  mkdir -p "$here/nextest"; : >"$here/nextest/$$"
  printf '[profile.default.junit]\\npath = "junit.xml"\\n' >"$here/nextest.toml"
  NEXTEST_NO_TESTS=pass "$real" nextest run --no-fail-fast --cargo-message-format=json \\
    --tool-config-file "doggedly:$here/nextest.toml" $targets "$@" $names >>"$here/report" 2>&1; status=$?
  top=$("$real" locate-project --workspace --message-format=plain 2>/dev/null)
  find "${top%Cargo.toml}target/nextest" -name '*.xml' -newer "$here/nextest.toml" \\
    -exec cp {} "$here/nextest/$$" ';' 2>/dev/null
fi"""
_MAX_BUILDS = 5
_STARTS_EXAMPLES = r'"examples"|(?:debug|release)/examples|--example'

# The format of the counters changes with LLVM's major version, so the tools must be of the compiler's.
_COVERAGE_BEFORE = r"""
major=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
for tool in "$(rustc --print target-libdir)/../bin/llvm-cov" "llvm-cov-$major" llvm-cov; do
  if "$tool" --version 2>/dev/null | grep -q "version $major\."; then cov=$tool; break; fi
done
if [ -n "$cov" ] && [ -z "$RUSTC_WORKSPACE_WRAPPER$RUSTDOC" ]; then
  export RUSTC_WORKSPACE_WRAPPER="$here/bin/instrumented-rustc" RUSTDOC="$here/bin/instrumented-rustdoc"
  mkdir -p "$here/profiles"; profiles=$here/profiles
  # LLVM reads each `%` in the path as a pattern.
  case $here in *%*) links=$(mktemp -d /tmp/doggedly.XXXXXX); profiles=$links/p
    ln -s "$here/profiles" "$profiles"; trap 'rm -f "$profiles"; rmdir "$links"' EXIT;; esac
  export LLVM_PROFILE_FILE="$profiles/%m.profraw"
fi
"""
# No later build starts from this one, so the work of making it incremental would be lost.
_INSTRUMENTED = """skip=
for word; do
  shift
  case "$skip$word $1" in 1*) skip=;; "-C incremental="*) skip=1;; *) set -- "$@" "$word";; esac
done
exec "$@" -C instrument-coverage"""
_COVERAGE_AFTER = r"""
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
  rustc --print cfg >"$here/measured"
fi
"""
_NO_TOOLS = "LLVM's tools are missing (run `rustup component add llvm-tools`)"

_Segments = list[tuple[Point, bool | None]]


def _files_to_cover(job: Job) -> list[str]:
    return [file for file in job.cover if file.endswith(".rs") and "\n" not in file]


def _coverage_scripts(job: Job) -> tuple[str, str]:
    """Return the shell code to run before and after `cargo test`, with the exchange folder in `$here`."""
    if not _files_to_cover(job):
        return "", ""
    (job.exchange / "coverage").mkdir()
    (job.exchange / "sources").write_text(
        "".join(f"{file}\n" for file in _files_to_cover(job)), encoding="utf-8"
    )
    # Only the workspace's crates, so that dependencies are not rebuilt.
    job.program("instrumented-rustc", _INSTRUMENTED)
    # llvm-cov needs the programs of documentation tests, and keeping them is an unstable option.
    keep = f"-C instrument-coverage -Z unstable-options --persist-doctests {job.quoted('doctests')}"
    job.program("instrumented-rustdoc", f'RUSTC_BOOTSTRAP=1 exec rustdoc "$@" {keep}')
    return _COVERAGE_BEFORE, _COVERAGE_AFTER


def measure_coverage(job: Job) -> dict[str, FileCoverage | str]:
    if not (job.exchange / "measured").exists():
        return dict.fromkeys(_files_to_cover(job), _NO_TOOLS)
    exports = [_segments(text, job.root()) for text in read_folder(job.exchange, "coverage")]
    found: dict[str, FileCoverage | str] = {}
    for file in _files_to_cover(job):
        spans = coverage.spans(job, file)
        counted = [export[file] for export in exports if file in export]
        if spans is None:
            found[file] = coverage.UNREADABLE
            continue
        options = _build_options(job, file)
        left_out = conditions.left_out(job, file, options) if options else set()
        not_built = sorted(left_out.intersection(spans))
        spans = {line: span for line, span in spans.items() if line not in left_out}
        if counted:
            rows = (coverage.source_of(job, file) or b"").split(b"\n")
            seen = {line: {_ran(span, each, rows) for each in counted} for line, span in spans.items()}
            inner = [line for line, span in spans.items() if span.in_function and seen[line] != {None}]
            found[file] = coverage.summary({line: True in seen[line] for line in inner})
        else:
            unbuilt = {line: False for line, span in spans.items() if span.in_function}
            found[file] = coverage.summary(unbuilt, "it is not part of any program that the tests built")
        if not_built and not isinstance(summary := found[file], str):
            summary["unbuilt"] = not_built
    return found


def _build_options(job: Job, file: str) -> set[str] | None:
    """Find what `cfg` sees in the package of this file, or None if that was not built."""
    folders = [posixpath.dirname(name) for name in job.files if posixpath.basename(name) == "Cargo.toml"]
    folder = max((each for each in folders if not each or file.startswith(f"{each}/")), key=len, default="")
    manifest = posixpath.join(job.root(), folder, "Cargo.toml")
    events = [event for event in json_lines(_report_so_far(job)) if event.get("manifest_path") == manifest]
    builds = [event["features"] for event in events if isinstance(event.get("features"), list)]
    features = {f'feature="{name}"' for names in builds for name in names}
    return {*(read_text(job.exchange, "measured") or "").split(), *features} if builds else None


def _segments(text: str, root: str) -> dict[str, _Segments]:
    """Read where in each file a stretch of code starts that did run, did not, or is not counted."""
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


def _ran(span: Span, segments: _Segments, rows: list[bytes]) -> bool | None:
    first = max(bisect.bisect_right(segments, span.start, key=lambda segment: segment[0]) - 1, 0)
    last = bisect.bisect_left(segments, span.end, key=lambda segment: segment[0])
    counted = [ran for _, ran in segments[first:last] if ran is not None]
    # A macro's name may be counted with one of its branches, so its arguments must tell.
    is_macro = re.match(rb"[\w:]+!\s*[(\[{]", rows[span.start[0] - 1][span.start[1] :])
    return any(counted if is_macro else counted[:1]) if counted else None


def _install_shim(job: Job, targets: builds.Targets, before: str, after: str) -> None:
    settings = "targets={} names={} docs={}".format(*map(shlex.quote, targets))
    settings += f" alone={builds.is_one_call(job.command):d}"
    is_off = job.environment.get("variables", {}).get(builds.DEBUG_INFO) == builds.OFF
    # The tests of this commit may need what those of the checkout did not.
    if is_off and builds.may_see_debug_info(job.script, job.tree, job.files):
        settings += f"; unset {builds.DEBUG_INFO}"
    job.shim("cargo", "\n".join([settings, _ARGUMENTS, _PLAIN, before, _BUILD, _RUN, after, "exit $status"]))


class CargoTest:
    name = "cargo"
    pattern = re.compile(r"(?<![\w./-])cargo (?:t|test|nextest r|nextest run)\b")
    install = "Install Rust"
    measure = staticmethod(measure_coverage)
    keeps_apart = "files"
    no_test = "none.rs::none_of_them"

    async def execute(self, job: Job) -> Completed:
        """Cargo runs nothing if one test file does not compile, so that file is emptied and it runs again."""
        before, after = _coverage_scripts(job)
        # A manifest may name its targets otherwise than their files suggest. Cargo then refuses at once.
        for targets in dict.fromkeys([builds.targets(job), builds.Targets(names=exact_names(job.select))]):
            _install_shim(job, targets, before, after)
            (job.exchange / "report").unlink(missing_ok=True)
            first = completed = await job.execute()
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
            completed = await job.execute()
        return Completed(exit_code=first.exit_code, output=completed.output, timed_out=completed.timed_out)

    def mutant_server(self, job: Job, edits: Sequence[Edit]) -> MutantServer | None:
        server, targets = RustMutants(job), builds.targets(job)
        # A mutant of a function's body cannot keep an example from compiling.
        if not job.only and builds.is_plain(job) and not server.mentions(_STARTS_EXAMPLES):
            targets = builds.ALL_TESTS
        _install_shim(job, targets, *RustMutants.recording)
        return server.prepared(edits)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        text = read_text(job.exchange, "report")
        if text is None:
            return None
        parsed = parse(text, job.root(), job.select)
        reports = read_folder(job.exchange, "nextest")
        parsed.results |= nextest_results(reports, text, job.root()) if reports else {}
        locate(job, parsed.results, partial(read_text, job.tree))
        program = "nextest" if (job.exchange / "nextest").is_dir() else "test"
        is_explained = any(result["status"] == "failed" for result in parsed.results.values())
        is_missing = not parsed.results or (program == "nextest" and not reports and not is_explained)
        if completed.exit_code and is_missing and not parsed.problem:
            parsed.problem = f"cargo {program} could not run: {parsed.output.strip()[-400:]}"
        return parsed


def _report_so_far(job: Job) -> str:
    try:
        return read_text(job.exchange, "report") or ""
    except BadReport:
        return ""


def _failing_test_files(job: Job) -> set[str]:
    text, results = _report_so_far(job), Results(job.root())
    targets = [table(event.get("target")) for event in json_lines(text) if is_error(event)]
    paths = [string(each, "src_path") for each in targets if each.get("kind") in (["test"], ["example"])]
    return set(map(results.relative, paths)) & set(job.files)
