"""`go test`: running it, and reading its coverage profiles."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from doggedly.ecosystems.common import coverage
from doggedly.ecosystems.common.coverage import Point, Span
from doggedly.ecosystems.common.mutant_server import Edit, MutantServer
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job, Parsed, read_folder, read_text
from doggedly.ecosystems.go import cache
from doggedly.ecosystems.go.mutant_server import GoMutants
from doggedly.ecosystems.go.report import import_paths, is_test, parse, run_pattern, selection, test_files
from doggedly.sandbox.environment import Completed

_BLOCK = re.compile(r"(?m)^(.+):(\d{1,9})\.(\d{1,9}),(\d{1,9})\.(\d{1,9}) \d+ (\d+)$")
_STARTS_PROGRAMS = re.compile(r"\bexec\.Command|\btestscript\.")

_Blocks = dict[tuple[Point, Point], bool]

_SHIM = """[ "$1" = test ] || exec "$real" "$@"
skip= profile= tags= race= own=
shift
for word; do
  shift
  case $skip in run) skip=; continue;; profile) skip=; profile=$word; continue;;
    tags) skip=; tags=-tags=$word;; esac
  case $word in
    -failfast|--failfast|-failfast=*) continue;;
    -args|--args) own=1;;
    -v) [ -n "$own" ] || continue;;  # it would turn off the marks that tell results from what tests print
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
[ -z "$names" ] || set -- $vet "-run=$names" "$@"
[ -z "$cover" ] || set -- "-coverpkg=$cover" "-coverprofile=$here/coverage/$$" "$@"
"$real" test -json -count=1 "$@" >>"$here/report" 2>&1
status=$?
[ -z "$cover" ] || "$real" list -e -find $race ${tags:+"$tags"} \\
  -f '{{range .IgnoredGoFiles}}{{$.ImportPath}}/{{println .}}{{end}}' \\
  $(echo "$cover" | tr , ' ') >>"$here/left-out" 2>/dev/null
[ -z "$profile" ] || cp "$here/coverage/$$" "$profile"
exit $status"""


def _names_in_profile(job: Job) -> dict[str, str]:
    files = [file for file in job.cover if file.endswith(".go") and not file.endswith("_test.go")]
    packages = import_paths(job, files)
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


def _install_shim(job: Job, prelude: str = "") -> None:
    selected = selection(job.select)
    packages = set(selected or import_paths(job, filter(is_test, job.only)).values())
    (job.exchange / "packages").write_text("".join(f"{name}\n" for name in packages), encoding="utf-8")
    (job.exchange / "coverage").mkdir()
    names = run_pattern(name for each in selected.values() for name in each)
    cover = ",".join(sorted(set(map(posixpath.dirname, _names_in_profile(job).values()))))
    vet = "" if GoTest.no_test in job.select else "-vet=off"  # the cache must hold vet's results too
    job.shim("go", f"names={shlex.quote(names)} cover={shlex.quote(cover)} vet={vet}\n{prelude}\n{_SHIM}")


class GoTest:
    name = "go"
    pattern = re.compile(r"(?<![\w./-])go test\b")
    install = "Install Go"
    measure = staticmethod(measure_coverage)
    seed_cache = staticmethod(cache.seed)
    keeps_apart = "folders"
    no_test = "none.TestNoneOfThem"

    async def execute(self, job: Job) -> Completed:
        _install_shim(job)
        return await job.execute()

    def mutant_server(self, job: Job, edits: Sequence[Edit]) -> MutantServer | None:
        _install_shim(job, GoMutants.recording)
        return GoMutants(job).prepared(edits)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        text = read_text(job.exchange, "report")
        if text is None:
            return None
        parsed = parse(text, job.root(), test_files(job))
        if completed.exit_code and not parsed.results and "no packages to test" not in text:
            parsed.problem = f"go test could not run: {parsed.output.strip()[:300]}"
        return parsed
