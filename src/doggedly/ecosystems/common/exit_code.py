"""Any other command. It gets named results after all if it leaves a new JUnit file, or prints TAP."""

from contextlib import suppress

from doggedly.ecosystems.common import tap
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.runner import BadReport, Findings, Job, read_text
from doggedly.sandbox.environment import Completed


class ExitCode(JUnit):
    name = "exit-code"

    def read(self, job: Job, completed: Completed) -> Findings | None:
        findings = super().read(job, completed)
        with suppress(BadReport):  # a command may print as much as it likes
            findings = findings or tap.parse(read_text(job.exchange, "printed") or "", job.root())
        return findings
