"""Any other command. It gets named results after all if it leaves a new JUnit file, or prints TAP."""

from contextlib import suppress

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import tap
from doggedly.runners.junit import JUnit
from doggedly.runners.results import BadReport, read_text
from doggedly.runners.runner import Findings, Job


class ExitCode(JUnit):
    name = "exit-code"

    def read(self, job: Job, completed: Completed) -> Findings | None:
        findings = super().read(job, completed)
        with suppress(BadReport):  # a command may print as much as it likes
            findings = findings or tap.parse(read_text(job.exchange, "printed") or "", job.root())
        return findings
