"""The JSON report of Jest, which Vitest shares."""

import json
from collections.abc import Sequence
from typing import Any

from doggedly.runners.events import string
from doggedly.runners.results import BadReport, Results, Status
from doggedly.runners.runner import Findings

_STATUS: dict[str, Status] = {"passed": "passed", "failed": "failed"}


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
