"""node's own test runner. The work is done by `inside/node_reporter.cjs`."""

import re

from doggedly.core.ports.sandbox import Completed
from doggedly.runners import events, javascript
from doggedly.runners.runner import Findings, Job


class NodeTest:
    name = "node"
    pattern = re.compile(r"\b(?:node|tsx)\b[^;&|\n]{0,500} --test(?![\w-])")
    install = "Install node 20 or later"
    measure = None

    async def execute(self, job: Job) -> Completed:
        # Node wants a destination for each reporter as soon as there are two.
        reporter = javascript.quoted(job, "node_reporter.cjs")
        options = f"--test-reporter={reporter} --test-reporter-destination=stdout"
        if "--test-reporter" not in job.script:
            options += " --test-reporter=spec"
        if "--test-reporter-destination" not in job.script:
            options += " --test-reporter-destination=stdout"
        return await javascript.run_with_preload(job, self.name, options)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        findings = events.read(job)
        for result in findings.results.values() if findings else []:
            javascript.explain(result)
        return findings
