"""pytest and unittest. The reporters in `inside/` write their results."""

import re

from doggedly.base.text import one_line, printable
from doggedly.ecosystems.common import events
from doggedly.ecosystems.common.runner import Findings, Job
from doggedly.ecosystems.python import coverage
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


async def run_with_reporter(job: Job, runner: str) -> Completed:
    events.install(job, runner, cover=coverage.asked(job))
    (job.exchange / "sitecustomize.py").write_text(_START.format("reporting=True"))
    if coverage.asked(job):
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


class Pytest:
    name = "pytest"
    pattern = re.compile(r"(?:(?<![\w.$-])|(?<=-m))py\.?test(?:-3|\.main)?(?![\w./=:-])")
    install = "Install pytest in the project's virtual environment"
    measure = staticmethod(coverage.measure)

    async def execute(self, job: Job) -> Completed:
        return await run_with_reporter(job, self.name)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        findings = events.read(job)
        if findings and not findings.results and completed.exit_code == _USAGE_ERROR:
            error = re.search(r"^ERROR: (.*)", printable(completed.output), re.MULTILINE)
            # A folder of tests that nobody has written yet is an empty suite.
            if error and not error[1].startswith("file or directory not found"):
                findings.problem = f"pytest refused its arguments: {one_line(error[1], 300)}"
        return findings


class Unittest:
    name = "unittest"
    pattern = re.compile(
        r"-m\s*unittest\b|\bunittest\.(?:main|TextTestRunner)\b|(?:manage\.py|django-admin|-m django) test\b"
    )
    install = "Install Python, or create the project's virtual environment"
    measure = staticmethod(coverage.measure)

    async def execute(self, job: Job) -> Completed:
        return await run_with_reporter(job, self.name)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        return events.read(job)
