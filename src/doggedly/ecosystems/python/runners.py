"""pytest and unittest. The reporters in `inside/` write their results and their coverage."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from doggedly.base.text import one_line, printable
from doggedly.ecosystems.common import events
from doggedly.ecosystems.common.mutant_server import MANY_FILES, Edit, MutantServer, Trial
from doggedly.ecosystems.common.mutants import ALTERED
from doggedly.ecosystems.common.report import FileCoverage
from doggedly.ecosystems.common.runner import Job, Parsed, Results, read_folder
from doggedly.sandbox.environment import Completed

_START = "from _doggedly.startup import start\n\nstart({})\n"
# For recipes and scripts, which cannot be rewritten. The environment is read-only and already on PATH.
_LAUNCHER = """case $1 in
  run) ;;
  sync|install) echo "${0##*/} $1 was skipped: tests use the environment as it is." >&2; exit 0;;
  *) exec "$real" "$@";;
esac
shift
while :; do
  case $1 in
    --extra|--group|--with|--python|-p|--package|--project|--env-file) shift 2;;
    -m|--module) shift; set -- python -m "$@";;
    -*) shift;;
    *.py) exec python "$@";;
    *) exec "$@";;
  esac
done"""

_USAGE_ERROR = 4

_UNPROBED = "it ran as a script, or through another tool's import hook or compiler"
_UNSEEN = "tests start Python in a way that hides what it runs"
_COPY = "tests import a copy of it that is installed elsewhere"
_UNPARSED = "the project's Python cannot parse it"


def _lines_to_cover(job: Job) -> dict[str, list[int]]:
    return {file: sorted(set(lines)) for file, lines in job.cover.items() if file.endswith(".py")}


def measure_coverage(job: Job) -> dict[str, FileCoverage | str]:
    plans: dict[int, dict[str, Any]] = {}
    doubts: dict[int | None, str] = {}
    fired: defaultdict[str, set[str]] = defaultdict(set)
    names = Results(job.root())
    for log in read_folder(job.exchange, "coverage"):
        test = ""
        for entry in events.json_lines(log, start=""):
            match entry:
                case ["ran", str(probe)]:
                    fired[probe].add(test)
                case str():
                    test = entry and names.name(entry)
                case ["plan", int(number), dict(plan)]:
                    plans[number] = plan
                case ["unprobed" | "copy" | "unparsed" as kind, int(number)]:
                    doubts[number] = {"unprobed": _UNPROBED, "copy": _COPY, "unparsed": _UNPARSED}[kind]
                case ["unseen"]:
                    doubts[None] = _UNSEEN
    found: dict[str, FileCoverage | str] = {}
    for number, (file, lines) in enumerate(_lines_to_cover(job).items()):
        plan = plans.get(number, {})
        coverage = _file_coverage({n: fired[f"{number} {plan[str(n)]}"] for n in lines if str(n) in plan})
        doubt = doubts.get(number) or doubts.get(None)
        if number not in plans:
            found[file] = doubt or "the test runner did not start"
        else:
            found[file] = doubt if doubt and coverage["missed"] else coverage
    return found


def _file_coverage(tests_by_line: dict[int, set[str]]) -> FileCoverage:
    """Sum up the tests that ran each line, among which "" stands for imports and the like."""
    tests: dict[str, list[int]] = {}
    for line, ids in tests_by_line.items():
        for test in sorted(ids - {""}):
            tests.setdefault(test, []).append(line)
    return FileCoverage(
        run=[line for line, ids in tests_by_line.items() if ids],
        missed=[line for line, ids in tests_by_line.items() if not ids],
        tests=tests,
        outside=[line for line, ids in tests_by_line.items() if "" in ids],
    )


class _PythonRunner:
    name: str
    measure = staticmethod(measure_coverage)

    def mutant_server(self, job: Job, edits: Sequence[Edit]) -> MutantServer | None:
        files = sorted({edit.file for edit in edits if edit.file.endswith(".py") and job.regular(edit.file)})
        return _ForkServer(self, job, files) if files and "--parallel" not in job.script else None

    async def execute(self, job: Job, **settings: object) -> Completed:
        events.install(job, self.name, cover=_lines_to_cover(job), **settings)
        (job.exchange / "sitecustomize.py").write_text(_START.format("reporting=True"))
        if _lines_to_cover(job):
            children = job.exchange / "children"
            children.mkdir()
            (children / "_doggedly").symlink_to("../_doggedly")
            (children / "sitecustomize.py").write_text(_START.format("reporting=False"))
        here = job.quoted("")
        extend = f'export PYTHONPATH={here}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        if "PYTHONPATH" in job.script:
            for program in ("python", "python3", "pytest", "coverage"):
                job.shim(program, f'{extend}\nexec "$real" "$@"')
        for launcher in set(re.findall(r"\b(uv|poetry|pdm|pipenv|hatch|rye) run\b", job.script)):
            job.shim(launcher, _LAUNCHER, needed=False)
        # A command that sets the variable keeps our reporter in front and the tree's own folders behind.
        command = re.sub(
            r"""(?<![\w"'])PYTHONPATH=((?:[^\s;&|"'`()]|"[^"]*"|'[^']*')+)(?=[\s;]|$)""",
            lambda found: f'PYTHONPATH={here}:{found[1]}:"$PYTHONPATH"',
            job.command,
        )
        return await job.execute(command, prelude=extend)

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        return events.read(job)


@dataclass
class _ForkServer:
    """Our end of `inside/fork_server.py`."""

    runner: _PythonRunner
    job: Job
    files: Sequence[str]

    async def serve(self) -> Completed:
        return await self.runner.execute(self.job, serve=self.files, altered=ALTERED, many_files=MANY_FILES)

    def request(self, trial: Trial) -> str | None:
        edit, files = trial.edit, set(trial.tests.values())
        if edit and edit.file not in self.files:
            return None
        return json.dumps(
            {
                "file": edit and edit.file,
                "data": edit and edit.data.decode("latin-1"),
                "on_load": edit.runs_on_load if edit else trial.on_load,
                "tests": list(trial.tests),
                "files": [] if "" in files else sorted(files),
                "seconds": trial.seconds,
            }
        )

    def read(self, trial: Trial, answer: str) -> Parsed | None:
        return events.parse([answer], self.job.environment.get("origin") or str(self.job.tree))


class Unittest(_PythonRunner):
    name = "unittest"
    pattern = re.compile(
        r"-m\s*unittest\b|\bunittest\.(?:main|TextTestRunner)\b|(?:manage\.py|django-admin|-m django) test\b"
    )
    install = "Install Python, or create the project's virtual environment"


class Pytest(_PythonRunner):
    name = "pytest"
    pattern = re.compile(r"(?:(?<![\w.$-])|(?<=-m))py\.?test(?:-3|\.main)?(?![\w./=:-])")
    install = "Install pytest in the project's virtual environment"

    def read(self, job: Job, completed: Completed) -> Parsed | None:
        parsed = events.read(job)
        if parsed and not parsed.results and completed.exit_code == _USAGE_ERROR:
            error = re.search(r"^ERROR: (.*)", printable(completed.output), re.MULTILINE)
            # A folder of tests that nobody has written yet is an empty suite.
            if error and not error[1].startswith("file or directory not found"):
                parsed.problem = f"pytest refused its arguments: {one_line(error[1], 300)}"
        return parsed
