"""The report that our own reporters write (see `inside/`): one file a process, one JSON event a line."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from doggedly.base.text import Json, one_line, printable
from doggedly.ecosystems.common.runner import Job, Parsed, Results, read_folder

CANARY_PASSED = "A check that must fail (the canary) passed: something has tampered with the test runner."
_FLAGS = ("broken", "unloaded", "crashed", "expected_failure")


def install(job: Job, runner: str, **settings: object) -> None:
    """Copy the reporters to where the sandbox can see them."""
    source = Path(__file__).parent.with_name("inside")
    shutil.copytree(source, job.exchange / "_doggedly", ignore=shutil.ignore_patterns("__pycache__"))
    wanted: Json = {"runner": runner, "only": list(job.only), "select": list(job.select), "cover": {}}
    wanted |= {"is_mutant": job.is_mutant, "skip": list(job.skip), "serve": None, **settings}
    (job.exchange / "job.json").write_text(json.dumps(wanted))
    for folder in ("events", "reports", "tap", "coverage"):
        (job.exchange / folder).mkdir()


def json_lines(text: str, start: str = "{") -> Iterator[Any]:
    """Parse each line that has this start and is JSON. A killed process leaves half a line."""
    for line in text.split("\n"):
        if line.startswith(start):
            with suppress(ValueError, RecursionError):
                yield json.loads(line)


def table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def string(event: Json, key: str) -> str:
    value = event.get(key)
    return value if isinstance(value, str) else ""


def read(job: Job) -> Parsed | None:
    return parse(read_folder(job.exchange, "events"), job.root())


def parse(logs: Sequence[str], root: str) -> Parsed | None:
    results = Results(root)
    running: dict[str, None] = {}
    begun = ended = 0
    problem, altered = None, ""
    for event in (event for log in logs for event in json_lines(log)):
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
                flags = {flag: event.get(flag) is True for flag in _FLAGS}
                results.add(test, status, string(event, "file"), string(event, "message"), **flags)
            case {"event": "canary", "passed": True}:
                problem = CANARY_PASSED
            case {"event": "altered"}:
                altered = string(event, "text")
            case {"event": "abort"}:
                why = one_line(printable(results.relative(string(event, "why"))), 300)
                problem = problem or f"The test run was stopped early: {why}"
    if not (begun or problem or running):
        return None
    names = [results.name(test) for test in running]
    if died := ended < begun and not problem:
        problem = f"The test process died {f'in {names[-1]}' if names else 'before it had finished'}."
    return Parsed(results=results.by_id, problem=problem, died=died, running=names, altered=altered)
