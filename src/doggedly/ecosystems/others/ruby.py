"""RSpec, Minitest and test-unit. The work is done by the Ruby files in `inside/`."""

import re
import shlex

from doggedly.ecosystems.common import events
from doggedly.ecosystems.common.junit import JUnit
from doggedly.ecosystems.common.runner import Findings, Job
from doggedly.sandbox.environment import Completed


class RSpec:
    name = "rspec"
    pattern = re.compile(r"(?<![\w.-])(?:rspec|rake spec)(?![\w./=:-])")
    install = "Run `bundle install` in the checkout"
    measure = None

    async def execute(self, job: Job) -> Completed:
        _install(job, self.name)
        ours = shlex.join(["--require", str(job.exchange / "_doggedly" / "rspec_reporter.rb")])
        return await job.execute(prelude=f'export SPEC_OPTS="$SPEC_OPTS "{shlex.quote(ours)}')

    def read(self, job: Job, completed: Completed) -> Findings | None:
        return events.read(job)


class Minitest(JUnit):
    """Also test-unit. A Rake task may turn out to run neither."""

    name = "minitest"
    pattern = re.compile(r"(?<![\w.-])(?:(?:rake|rails) test\b|ruby -I ?(?:lib:)?test\b)")
    install = "Run `bundle install` in the checkout"

    async def execute(self, job: Job) -> Completed:
        _install(job, self.name)
        # RUBYOPT cannot hold a path with a space.
        library = f'RUBYLIB="${{RUBYLIB:+$RUBYLIB:}}"{job.quoted("")}'
        return await self.run(
            job, job.command, f'export {library} RUBYOPT="$RUBYOPT -r_doggedly/minitest_reporter"'
        )

    def read(self, job: Job, completed: Completed) -> Findings | None:
        return events.read(job) or super().read(job, completed)


def _install(job: Job, runner: str) -> None:
    events.install(job, runner)
    (job.exchange / "only").write_text("\0".join(job.test_files()), encoding="utf-8")
    (job.exchange / "select").write_text("\0".join(job.select), encoding="utf-8")
