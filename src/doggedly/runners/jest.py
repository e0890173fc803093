"""Jest, and the JSON report that Vitest shares with it."""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Any

from doggedly.core.ports.sandbox import Completed
from doggedly.core.text import digest
from doggedly.runners import javascript
from doggedly.runners.events import CANARY_PASSED, string
from doggedly.runners.results import BadReport, Results, Status, read_folder
from doggedly.runners.runner import Findings, Job

_TEST_FILE = re.compile(r"^(?!.*fixtures).*\.(?:test|spec)\.[cm]?[jt]sx?$")
_STATUS: dict[str, Status] = {"passed": "passed", "failed": "failed"}
# A hook and not a test, so that counts, filters, snapshots and the exit code stay as they were.
_CANARY = (
    "\n// @ts-ignore\n"
    ';if (typeof AFTER === "function") AFTER(() => { for (const m of ["toBe", "toEqual", "toStrictEqual"]) '
    '{ try { EXPECT(1)[m](2) } catch { continue } throw new Error("canary-" + "TOKEN") } });\n'
)


class Jest:
    name = "jest"
    pattern = re.compile(r"(?<![\w.@-])jest(?:\.js)?(?![\w./=:-])|react-scripts test")
    install = "Run `npm install` in the checkout"
    measure = None

    async def execute(self, job: Job) -> Completed:
        await asyncio.to_thread(self._prepare, job)
        return await javascript.run_with_preload(job, self.name)

    def read(self, job: Job, completed: Completed) -> Findings | None:
        texts = read_folder(job.exchange, "events")
        findings = parse(texts, job.root()) if texts else None
        if findings and any(f"canary-{_token(job)}" in text for text in texts):
            findings.problem = CANARY_PASSED
        return findings

    def canary(self, source: bytes, token: str) -> str:
        return _CANARY.replace("AFTER", "afterAll").replace("EXPECT", "expect").replace("TOKEN", token)

    def _prepare(self, job: Job) -> None:
        """Narrow by removing files: a filter among the arguments would add to the user's, not narrow it."""
        for file in filter(_TEST_FILE.search, job.files):
            path = job.regular(file)
            if path and job.only and file not in job.only:
                path.unlink()
            elif path and b"expect(" in (source := path.read_bytes()):
                path.write_bytes(source + self.canary(source, _token(job)).encode())


def _token(job: Job) -> str:
    return digest(job.deadline)[:12]


def parse(texts: Sequence[str], root: str) -> Findings:
    results = Results(root)
    problem = None
    for text in texts:
        try:
            report = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BadReport("The test report is not valid JSON.") from error
        if not isinstance(report, dict) or "testResults" not in report:
            problem = "The test process died before it had finished."
        for suite in sorted(_items(report, "testResults", dict), key=lambda suite: string(suite, "name")):
            _add_file(results, suite)
    for result in results.by_id.values():
        javascript.explain(result)
    return Findings(results=results.by_id, problem=problem)


def _add_file(results: Results, suite: dict[str, Any]) -> None:
    file = string(suite, "name")
    tests = _items(suite, "assertionResults", dict)
    for test in tests:
        name = " > ".join([file, *filter(None, _items(test, "ancestorTitles", str)), string(test, "title")])
        status = _STATUS.get(string(test, "status"), "skipped")
        expected_to_fail = status == "passed" and test.get("failing") is True
        message = "\n".join(_items(test, "failureMessages", str))
        results.add(name, "skipped" if expected_to_fail else status, file, message)
    if suite.get("status") == "failed" and not any(test.get("status") == "failed" for test in tests):
        # Jest puts a page of general advice before a syntax error.
        message = string(suite, "message").split("    Details:\n", 1)[-1]
        results.add(file, "failed", file, message, unloaded=not tests)


def _items(holder: Any, key: str, kind: type) -> list[Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in value if isinstance(item, kind)] if isinstance(value, list) else []
