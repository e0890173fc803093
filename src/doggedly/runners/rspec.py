"""RSpec. The work is done by `inside/rspec_reporter.rb`."""

import re
import shlex

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import events
from doggedly.runners.runner import Findings, Job


class RSpec:
    name = "rspec"
    pattern = re.compile(r"(?<![\w.-])(?:rspec|rake spec)(?![\w./=:-])")
    install = "Run `bundle install` in the checkout"
    measure = None

    async def execute(self, job: Job) -> Completed:
        events.install(job, self.name)
        # Not JSON: loading that library before Bundler does could pick the wrong version of it.
        files = job.only or [test.partition(" > ")[0] for test in job.select]
        (job.exchange / "only").write_text("\0".join(files), encoding="utf-8")
        (job.exchange / "select").write_text("\0".join(job.select), encoding="utf-8")
        ours = shlex.join(["--require", str(job.exchange / "_doggedly" / "rspec_reporter.rb")])
        return await job.execute(prelude=f'export SPEC_OPTS="$SPEC_OPTS "{shlex.quote(ours)}')

    def read(self, job: Job, completed: Completed) -> Findings | None:
        return events.read(job)
