"""Attaching a reporter to pytest or unittest, through a `sitecustomize` at the front of PYTHONPATH."""

import re

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import events
from doggedly.runners.coverage import python
from doggedly.runners.runner import Job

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


async def run_with_reporter(job: Job, runner: str) -> Completed:
    events.install(job, runner, cover=python.asked(job))
    (job.exchange / "sitecustomize.py").write_text(_START.format("reporting=True"))
    if python.asked(job):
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
