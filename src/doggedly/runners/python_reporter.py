"""Attaching a reporter to pytest or unittest, through a `sitecustomize` at the front of PYTHONPATH."""

import json
import re
import shutil
from pathlib import Path

from doggedly.core.ports.sandbox import Completed
from doggedly.runners.runner import Job

INSIDE = Path(__file__).with_name("inside")


async def run_with_reporter(job: Job, runner: str) -> Completed:
    shutil.copytree(INSIDE, job.exchange / "_doggedly", ignore=shutil.ignore_patterns("__pycache__", "*js"))
    (job.exchange / "events").mkdir()
    (job.exchange / "sitecustomize.py").write_text("from _doggedly.startup import start\n\nstart()\n")
    (job.exchange / "job.json").write_text(json.dumps({"runner": runner, "only": list(job.only)}))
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
