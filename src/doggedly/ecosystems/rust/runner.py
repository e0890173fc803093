"""`cargo test`, nextest and their coverage. Only nextest writes a report, so Cargo's output is read too."""

import bisect
import json
import posixpath
import re
import shlex
from collections.abc import Collection, Mapping

from doggedly.base.text import Json, printable
from doggedly.ecosystems.common import coverage, junit
from doggedly.ecosystems.common.coverage import Point, Span
from doggedly.ecosystems.common.events import json_lines, string, table
from doggedly.ecosystems.common.report import FileCoverage, Result
from doggedly.ecosystems.common.runner import BadReport, Job, Parsed, Results, Status, read_folder, read_text
from doggedly.ecosystems.rust import conditions
from doggedly.sandbox.environment import Completed

_INTEGRATION_TEST = re.compile(r"(?:^|/)tests/([\w-]+)(?:\.rs|/.+)$")
_PLACE = re.compile(r"\nat (.+\.rs):(\d{1,9}):(\d{1,9})$")
_CALLED = re.compile(r"([\w:]+)([!(])")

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
[ -z "$names" ] || set -- "$@" $dashes --exact $names"""
# A library's file is named for its version and flags, so the cache's build of the base's code can stay beside
# the new one. Tests that call rustc themselves, as with compiletest, would find both.
_BUILD = r"""build="test --message-format=json"
[ -z "$nextest" ] || build="nextest run --cargo-message-format=json"
[ "$targets" = --doc ] || "$real" $build --no-run $targets "$@" >"$here/built" 2>>"$here/report"
grep -s '^{"reason":"compiler-artifact".*path+file:' "$here/built" | grep -o '[^"]*/deps/lib[^"/]*-[^"/]*' |
while IFS= read -r library; do
  for other in "${library%-*}"-*; do
    if [ "$other" -ot "$here/root" ] && ! grep -qF "${other%.*}" "$here/built"; then rm -f "$other"; fi
  done
done"""
# A project's own name for nextest's report overrides ours, so the report is known by its age.
_RUN = """if [ -z "$nextest" ]; then
  "$real" test --no-fail-fast --message-format=json $targets "$@" >>"$here/report" 2>&1; status=$?
else
  mkdir -p "$here/nextest"; : >"$here/nextest/$$"
  printf '[profile.default.junit]\\npath = "junit.xml"\\n' >"$here/nextest.toml"
  NEXTEST_NO_TESTS=pass "$real" nextest run --no-fail-fast --cargo-message-format=json \\
    --tool-config-file "doggedly:$here/nextest.toml" $targets "$@" >>"$here/report" 2>&1; status=$?
  top=$("$real" locate-project --workspace --message-format=plain 2>/dev/null)
  find "${top%Cargo.toml}target/nextest" -name '*.xml' -newer "$here/nextest.toml" \\
    -exec cp {} "$here/nextest/$$" ';' 2>/dev/null
fi"""
_PACKAGE = re.compile(r"^([\w-]+) |#([\w-]+)@|/([\w-]+)#[^@]*$")
_MAX_BUILDS = 5
_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_BINARY = re.compile(r"\s+Running (?:unittests )?(\S+) \((\S+)\)$|\s+Doc-tests (\S+)$")
_ASSERTION = re.compile(
    r"(?m)^(?:(?:snapshot )?assertion |note: (?:test did not panic|panic did not contain)|Test compiled succ)"
    r"|panicked at '(?:snapshot )?assertion "
)
_ENDED = re.compile("test result:")
_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)?")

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


def _target_options(job: Job) -> str:
    """Choose Cargo's options for building only what the job needs, or "" when that takes everything."""
    if job.select:
        wanted = [_target(test) for test in job.select]
    else:
        # A source file may hold both unit tests and documentation tests, which no options select together.
        wanted = [_integration_test(file) for file in job.only]
    mixed = "--doc" in wanted and len(set(wanted)) > 1
    return "" if "" in wanted or mixed else " ".join(sorted(set(wanted)))


def _exact_names(job: Job) -> str:
    """List the exact names to give the test programs, or "" for all tests."""
    found = [re.fullmatch(r".+?\.rs::([\w:#]+)", test) for test in job.select]
    return " ".join(sorted({name[1] for name in found if name})) if all(found) else ""


def _target(test: str) -> str:
    if " - " in test:
        return "--doc"
    root = test.partition("::")[0]
    if found := _integration_test(root):
        return found
    if f"/{root}".endswith("/lib.rs"):
        return "--lib"
    return "--bins" if re.search(r"(?:^|/)src/(?:main\.rs|bin/)", root) else ""


def _integration_test(file: str) -> str:
    found = _INTEGRATION_TEST.search(file)
    return f"--test={found[1]}" if found and "/src/tests/" not in f"/{file}" else ""


def _locate(job: Job, results: Mapping[str, Result]) -> None:
    """Give each test the file of its module, and see which panics came from a check in test code."""
    files = frozenset(job.files)
    for test, result in results.items():
        root, *modules = test.split("::")
        if root == result["file"]:
            result["file"] = _module_file(root, modules[:-1], files)
        result["file"] = _in_tree(job, result["file"], files)
        place = _PLACE.search(result.get("message", "")) if result.get("crashed") else None
        if place and _is_check(job, _in_tree(job, place[1], files), int(place[2]), int(place[3])):
            del result["crashed"]


def _module_file(root: str, modules: list[str], files: Collection[str]) -> str:
    stems = [posixpath.join(posixpath.dirname(root), *modules[:n]) for n in range(len(modules), 0, -1)]
    return next((stem + end for stem in stems for end in (".rs", "/mod.rs") if stem + end in files), root)


def _in_tree(job: Job, file: str, files: Collection[str]) -> str:
    """Cargo's own paths start at the workspace, which is the command's folder or one above it."""
    parts = job.folder.split("/")
    paths = (posixpath.join(*parts[:n], file) for n in range(len(parts), 0, -1))
    return next((path for path in paths if path in files), file)


def _is_check(job: Job, file: str, line: int, column: int) -> bool:
    """An assertion with a message of its own reads like any panic, so the source must tell."""
    source = read_text(job.tree, file) or ""
    lines = source.split("\n")
    called = _CALLED.match(lines[line - 1], column - 1) if 0 < line <= len(lines) else None
    in_tests = re.search(r"(?:^|/)tests?(?:/|\.rs$)", file) or any("#[test]" in each for each in lines[:line])
    if called and called[2] == "(":  # the panic of a helper with this mark is reported at its call
        return bool(in_tests and re.search(rf"#\[track_caller\][^{{]*\bfn {called[1]}\b", source))
    return called is not None and ("assert" in called[1] or bool(in_tests))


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
    job.program("instrumented-rustc", 'exec "$@" -C instrument-coverage')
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
        spans = {line: span for line, span in spans.items() if line not in left_out}
        if counted:
            rows = (coverage.source_of(job, file) or b"").split(b"\n")
            seen = {line: {_ran(span, each, rows) for each in counted} for line, span in spans.items()}
            inner = [line for line, span in spans.items() if span.in_function and seen[line] != {None}]
            found[file] = coverage.summary({line: True in seen[line] for line in inner})
        else:
            unbuilt = {line: False for line, span in spans.items() if span.in_function}
            found[file] = coverage.summary(unbuilt, "it is not part of any program that the tests built")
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


class CargoTest:
    name = "cargo"
    pattern = re.compile(r"(?<![\w./-])cargo (?:t|test|nextest r|nextest run)\b")
    install = "Install Rust"
    measure = staticmethod(measure_coverage)

    async def execute(self, job: Job) -> Completed:
        """Cargo runs nothing if one test file does not compile, so that file is emptied and it runs again."""
        before, after = _coverage_scripts(job)
        variables = {"CARGO_TERM_COLOR": "never", "CARGO_TERM_QUIET": "false"}
        # A manifest may name its targets otherwise than their files suggest. Cargo then refuses at once.
        for targets in dict.fromkeys([_target_options(job), ""]):
            settings = f"targets={shlex.quote(targets)} names={shlex.quote(_exact_names(job))}"
            job.shim("cargo", "\n".join([settings, _ARGUMENTS, before, _BUILD, _RUN, after, "exit $status"]))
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

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        text = read_text(job.exchange, "report")
        if text is None:
            return None
        parsed = parse(text, job.root(), job.select)
        reports = read_folder(job.exchange, "nextest")
        parsed.results |= _nextest_results(reports, text, job.root()) if reports else {}
        _locate(job, parsed.results)
        program = "nextest" if (job.exchange / "nextest").is_dir() else "test"
        is_explained = any(result["status"] == "failed" for result in parsed.results.values())
        is_missing = not parsed.results or (program == "nextest" and not reports and not is_explained)
        if completed.exit_code and is_missing and not parsed.problem:
            parsed.problem = f"cargo {program} could not run: {parsed.output.strip()[-400:]}"
        return parsed


def _nextest_results(reports: list[str], text: str, root: str) -> dict[str, Result]:
    """Give the tests the ids that they have under `cargo test`."""
    results = Results(root)
    sources = {}
    for event in (event for event in json_lines(text) if event.get("executable")):
        target, package = table(event.get("target")), _PACKAGE.search(string(event, "package_id"))
        kind, name = str(target.get("kind")).strip("[']"), string(target, "name")
        suffix = {"test": f"::{name}"} | {each: f"::{each}/{name}" for each in ("bin", "bench", "example")}
        binary = (package[package.lastindex or 0] if package else "") + suffix.get(kind, "")
        sources[binary] = results.relative(string(target, "src_path"))
    # A module may have the name of a test program, so the id alone does not tell where it starts.
    reports = [report.replace("<testsuite name=", "<testsuite file=") for report in reports]
    for test, result in junit.parse(reports, root).results.items():
        binary = result["file"]
        file, printed = sources.get(binary, ""), result.get("message", "") + "\n"
        name = file + test.removeprefix(binary)
        results.add(name, result["status"], file, _why(printed), crashed=not _ASSERTION.search(printed))
    return results.by_id


def _report_so_far(job: Job) -> str:
    try:
        return read_text(job.exchange, "report") or ""
    except BadReport:
        return ""


def _failing_test_files(job: Job) -> set[str]:
    text, results = _report_so_far(job), Results(job.root())
    targets = [table(event.get("target")) for event in json_lines(text) if _is_error(event)]
    paths = [string(each, "src_path") for each in targets if each.get("kind") in (["test"], ["example"])]
    return set(map(results.relative, paths)) & set(job.files)


def _is_error(event: Json) -> bool:
    return event.get("reason") == "compiler-message" and table(event.get("message")).get("level") == "error"


def parse(text: str, root: str, select: Collection[str] = ()) -> Parsed:
    results = Results(root)
    sources: dict[str, str] = {}
    errors: dict[str, list[Json]] = {}
    lines = []
    for line in text.split("\n"):
        event: Json = next(json_lines(line), {})
        source = results.relative(string(table(event.get("target")), "src_path"))
        if "reason" not in event:
            lines.append(printable(line))
        elif _is_error(event):
            errors.setdefault(source, []).append(table(event.get("message")))
            lines.append(printable(string(errors[source][-1], "rendered")))
        elif event.get("executable"):
            sources[posixpath.basename(string(event, "executable"))] = source
    for file, messages in errors.items():
        # The parser's errors have no code. Nor has a missing macro, which is properly red.
        unparsed = not messages[0].get("code") and "cannot find" not in string(messages[0], "message")
        broken = unparsed and "/tests/" in f"/{file}"
        rendered = "".join(string(message, "rendered") for message in messages[:3])
        results.add(file, "failed", file, rendered, broken=broken, unloaded=True, crashed=True)
    parsed = Parsed(results=results.by_id, output=results.relative("\n".join(lines)))
    starts = [(index, found) for index, line in enumerate(lines) if (found := _BINARY.match(line))]
    for (start, found), end in zip(starts, [*(index for index, _ in starts[1:]), len(lines)], strict=False):
        file = sources.get(posixpath.basename(found[2]), found[1]) if found[1] else ""
        _add_binary(results, parsed, file, lines[start + 1 : end])
        if file and not parsed.running and not any(map(_ENDED.match, lines[start:end])):
            # With several threads, only ends are printed. Tests start in order, at least two at a time.
            waiting = [test for test in select if test.startswith(f"{file}::") and test not in results.by_id]
            parsed.running = sorted(waiting)[:2]
    return parsed


def _add_binary(results: Results, parsed: Parsed, file: str, lines: list[str]) -> None:
    """Read the output of one test binary, or without `file` of one crate's documentation tests."""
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
            parsed.running.append(results.name(name))
    parsed.running += re.findall(r"(?m)^test (\S+) has been running for over", listed)
    has_ended = any(map(_ENDED.match, lines))
    if re.search(r"(?m)^running \d+ test", listed) and not has_ended:
        parsed.problem = f"The test process of {results.name(file or 'the documentation')} died."
        parsed.died = True


def _why(printed: str) -> str:
    found = re.search(r"(?m)^thread .{0,500} panicked at (.*):\n", printed)
    if found is None:
        return printed
    reason = printed[found.end() :].partition("\nnote: run with")[0]
    return f"{' '.join(reason.split())[:500]}\nat {found[1]}"
