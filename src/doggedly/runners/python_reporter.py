"""Attaching a reporter to pytest or unittest, through a `sitecustomize` at the front of PYTHONPATH."""

import re

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import events
from doggedly.runners.runner import Job


async def run_with_reporter(job: Job, runner: str) -> Completed:
    events.install(job, runner)
    (job.exchange / "sitecustomize.py").write_text("from _doggedly.startup import start\n\nstart()\n")
    here = job.quoted("")
    extend = f'export PYTHONPATH={here}"${{PYTHONPATH:+:$PYTHONPATH}}"'
    if "PYTHONPATH" in job.script:
        for program in ("python", "python3", "pytest", "coverage"):
            job.shim(program, f'{extend}\nexec "$real" "$@"')
    # A command that sets the variable keeps our reporter in front and the tree's own folders behind.
    command = re.sub(
        r"""(?<![\w"'])PYTHONPATH=((?:[^\s;&|"'`()]|"[^"]*"|'[^']*')+)(?=[\s;]|$)""",
        lambda found: f'PYTHONPATH={here}:{found[1]}:"$PYTHONPATH"',
        job.command,
    )
    return await job.execute(command, prelude=extend)
