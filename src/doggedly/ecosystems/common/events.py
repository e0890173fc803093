"""The report that our own reporters write (see `inside/`): one file a process, one JSON event a line."""

import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from doggedly.base.text import one_line, printable
from doggedly.ecosystems.common.runner import Findings, Job, Results, read_folder

CANARY_PASSED = "A check that must fail (the canary) passed: something has tampered with the test runner."


def install(job: Job, runner: str, **settings: object) -> None:
    """Copy the reporters to where the sandbox can see them."""
    source = Path(__file__).parent.with_name("inside")
    shutil.copytree(source, job.exchange / "_doggedly", ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {"runner": runner, "only": list(job.only), "select": list(job.select), "cover": {}, **settings}
    (job.exchange / "job.json").write_text(json.dumps(wanted))
    for folder in ("events", "reports", "tap", "coverage"):
        (job.exchange / folder).mkdir()


def objects(text: str) -> Iterator[dict[str, Any]]:
    """The lines that are JSON objects. A killed process leaves half a line."""
    for line in text.split("\n"):
        if line.startswith("{"):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                continue


def string(event: dict[str, Any], key: str) -> str:
    value = event.get(key)
    return value if isinstance(value, str) else ""


def read(job: Job) -> Findings | None:
    return parse(read_folder(job.exchange, "events"), job.root())


def parse(logs: Sequence[str], root: str) -> Findings | None:
    results = Results(root)
    running: dict[str, None] = {}
    begun = ended = 0
    problem = None
    for event in (event for log in logs for event in objects(log)):
        test = string(event, "id")
        match event:
            case {"event": "begin"}:
                begun += 1
            case {"event": "end"}:
                ended += 1
            case {"event": "start"}:
                running[test] = None
            case {"event": "stop"}:
                running.pop(test, None)
            case {"event": "result", "status": "passed" | "failed" | "skipped" as status}:
                running.pop(test, None)
                flags = {flag: event.get(flag) is True for flag in ("broken", "unloaded", "crashed")}
                results.add(test, status, string(event, "file"), string(event, "message"), **flags)
            case {"event": "canary", "passed": True}:
                problem = CANARY_PASSED
            case {"event": "abort"}:
                why = one_line(printable(results.relative(string(event, "why"))), 300)
                problem = problem or f"The test run was stopped early: {why}"
    if not begun and not problem:
        return None
    names = [results.name(test) for test in running]
    if ended < begun and not problem:
        problem = f"The test process died {f'in {names[-1]}' if names else 'before it had finished'}."
    return Findings(results=results.by_id, problem=problem, running=names)
