"""pytest. The work is done by `inside/pytest_plugin.py`."""

import re

from doggedly.core.ports.sandbox import Completed
from doggedly.core.text import one_line, printable
from doggedly.runners import events
from doggedly.runners.coverage import python
from doggedly.runners.python_reporter import run_with_reporter
from doggedly.runners.runner import Findings, Job

_USAGE_ERROR = 4


class Pytest:
    name = "pytest"
    pattern = re.compile(r"(?:(?<![\w.$-])|(?<=-m))py\.?test(?:-3|\.main)?(?![\w./=:-])")
    install = "Install pytest in the project's virtual environment"
    measure = staticmethod(python.measure)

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
