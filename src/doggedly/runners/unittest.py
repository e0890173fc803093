"""unittest, and runners built on it such as Django's. The work is done by `inside/unittest_hooks.py`."""

import re

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import events
from doggedly.runners.coverage import python
from doggedly.runners.python_reporter import run_with_reporter
from doggedly.runners.runner import Findings, Job


class Unittest:
    name = "unittest"
    pattern = re.compile(
        r"-m\s*unittest\b|\bunittest\.(?:main|TextTestRunner)\b|(?:manage\.py|django-admin|-m django) test\b"
    )
    install = "Install Python, or create the project's virtual environment"
    measure = staticmethod(python.measure)

    async def execute(self, job: Job) -> Completed:
        return await run_with_reporter(job, self.name)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        return events.read(job)
