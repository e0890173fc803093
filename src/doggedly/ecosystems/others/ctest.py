"""CTest, through the lines that it prints: only they say how a test failed, and every version has them."""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from doggedly.base.text import printable
from doggedly.ecosystems.common import programs
from doggedly.ecosystems.common.provision import Provision, peek
from doggedly.ecosystems.common.runner import Job, Parsed, Results, Status, calls, read_text
from doggedly.ecosystems.others import compile_errors
from doggedly.sandbox.environment import Completed

BUILD_FOLDER = "$TMPDIR/build"

_CTEST = re.compile(r"(?im)^[^#\n]*\b(?:enable_testing *\(|include *\( *CTest\b|add_test *\()")
# A file's name only suggests its test's, so the run is narrowed only if CTest knows every name.
_SHIM = """for word; do
  shift
  case $word in -Q|--quiet|--stop-on-failure) ;; *) set -- "$@" "$word";; esac
done
[ -n "$names" ] && "$real" "$@" -N -R "$names" | grep -q "^Total Tests: $count$" && set -- "$@" -R "$names"
exec "$real" "$@" """
_RESULT = re.compile(
    r" *(?:\d+/\d+ +)?Test +#(\d+): (.+?) \.+(?:   |\*\*\*|(?=\w+ \w+\*\*\*))([A-Z].*?) +[\d.]+ sec"
)
_START = re.compile(r" +Start +(\d+): (.+)")
_END = re.compile(r"\d+% tests passed|No tests were found")
_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|cu|f90|m|mm|py|sh|cmake)$")
_ASSERTION = re.compile(r"Assertion .{0,500}failed|Assertion failed")


class CTest:
    name = "ctest"
    pattern = calls("ctest")
    install = "Install CMake"
    measure = None

    async def execute(self, job: Job) -> Completed:
        wanted = sorted(set(job.select or map(_stem, job.only)))
        names = "|".join(re.sub(r"[^\w -]", r"\\\g<0>", name) for name in wanted)
        job.shim("ctest", f"count={len(wanted)} names={shlex.quote(names and f'^({names})$')}\n{_SHIM}")
        # With -k, make reports every file that does not compile.
        prelude = 'export MAKEFLAGS="-k $MAKEFLAGS" CTEST_OUTPUT_ON_FAILURE=1'
        return await job.execute(job.recorded(job.command), prelude=prelude)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        parsed = parse(read_text(job.exchange, "printed") or "", job.root(), _files(job.files))
        return parsed or (compile_errors.read(job) if completed.exit_code else None)


def _stem(file: str) -> str:
    return posixpath.splitext(posixpath.basename(file))[0]


def _files(files: Iterable[str]) -> dict[str, str]:
    """CTest knows programs and not sources. A test is taken to be in the one source file of its name."""
    by_stem = defaultdict(list)
    for file in filter(_SOURCE.search, files):
        by_stem[_stem(file)].append(file)
    return {stem: found[0] for stem, found in by_stem.items() if len(found) == 1}


def parse(text: str, root: str, files: Mapping[str, str]) -> Parsed | None:
    running: dict[str, str] = {}
    outcomes: dict[tuple[int, str], tuple[str, str, list[str]]] = {}
    printed: list[str] = []
    ended = 0
    for line in printable(text).split("\n"):
        if found := _RESULT.fullmatch(line[:2000]):
            running.pop(found[1], None)
            printed = []
            # A test that is repeated keeps its number, and its last outcome counts.
            outcomes[ended, found[1]] = found[2], found[3], printed
        elif found := _START.fullmatch(line):
            running[found[1]], printed = found[2], []
        elif _END.match(line):
            ended, printed = ended + 1, []
        else:
            printed.append(line)
    if not (outcomes or running or ended):
        return None
    results = Results(root)
    for name, outcome, lines in outcomes.values():
        skipped = outcome.startswith("Skipped") or "Disabled" in outcome
        status: Status = "passed" if outcome == "Passed" else "skipped" if skipped else "failed"
        output = "\n".join(lines).strip()
        crashed = not outcome.startswith("Failed") and not _ASSERTION.search(output)
        file = files.get(name) or files.get(f"test_{name}") or files.get(f"{name}_test", "")
        headline = " ".join(outcome.replace("***", " ").split())
        results.add(name, status, file, f"{headline}\n{output}", crashed=crashed)
    names = [results.name(name) for name in running.values()]
    return Parsed(results=results.by_id, problem=None if ended else "CTest did not finish.", running=names)


def default_command(provision: Provision) -> str | None:
    """Build and test with the switches for tests, and the downloads, of the user's own build folder."""
    texts = [text for name, text in provision.texts.items() if "CMake" in name]
    if "CMakeLists.txt" not in provision.files or not any(map(_CTEST.search, texts)):
        return None
    options = []
    builds = sorted(provision.working_folder.glob("*/CMakeCache.txt"))
    for build in [path for path in builds if provision.is_untracked(path.parent)][:1]:
        switches = re.findall(r"(?im)^(\w*test\w*):BOOL=(?:ON|1|TRUE)$", peek(build))
        options += [f"-D{name}=ON" for name in switches]
        for source in sorted(build.parent.glob("_deps/*-src")):
            if not source.is_symlink() and provision.share_untracked(source):
                inside = shlex.quote(str(source.relative_to(provision.working_folder)))
                options.append(
                    f'-DFETCHCONTENT_SOURCE_DIR_{shlex.quote(source.name[:-4].upper())}="$PWD"/{inside}'
                )
    build_folder = f'"{BUILD_FOLDER}"'
    return (
        f"{' '.join(['cmake -S . -B', build_folder, *options])} && cmake --build {build_folder} -j 4 && "
        f"ctest --test-dir {build_folder} --output-on-failure"
    )


def provide_compilers(provision: Provision) -> None:
    for variable, default in (("CC", "cc"), ("CXX", "c++")):
        chosen = os.environ.get(variable, "")
        if os.path.isabs(chosen) and os.path.isfile(chosen):
            programs.share(provision, Path(chosen))
        elif "/" in chosen or not programs.provide(provision, chosen or default):
            continue
        if chosen:
            provision.variables[variable] = chosen
    for tool in ("make", "ninja"):
        programs.provide(provision, tool)
