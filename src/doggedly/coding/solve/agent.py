"""The `solve` agent: its input, its receipt, and what a replay starts from."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from doggedly.base.encoding import read_file
from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import MAX_CANDIDATES, Strict
from doggedly.base.text import Json, as_lines, plural
from doggedly.base.validation import AbsolutePath, OneOrMore, Words
from doggedly.judge import receipt
from doggedly.runtime.agent import Agent, RecordedRun, ReplayStart, lazy_build

if TYPE_CHECKING:
    from doggedly.runtime.context import Context

_AUTHORS = {"user": "yours", "examples": "the task's examples", "model": "written by a model"}


class SolveInput(Strict):
    task: Words
    out: AbsolutePath | None = None
    tests: AbsolutePath | None = None
    check: Annotated[list[str], OneOrMore] = Field(default_factory=list, max_length=20)
    attempts: int | None = Field(None, ge=1, le=50)
    candidates: int = Field(1, ge=1, le=MAX_CANDIDATES)
    ask_after: int | None = Field(None, ge=1)


async def prepare(request: Json, context: Context) -> Json:
    """Check the input and store the tests' text, so that a later edit of the file cannot change them."""
    if request["out"]:
        existing = next(
            path for path in (Path(request["out"]), *Path(request["out"]).parents) if path.exists()
        )
        if not existing.is_dir():
            raise DoggedlyError(f"{existing} is a file, and --out needs a folder. Name another.")
    given = _checked_tests(request["tests"]) if request["tests"] else None
    return {"request": request, "given_tests": given, "first_run": context.run_id}


def _checked_tests(path: str) -> str:
    from doggedly.coding import new_code, python_syntax
    from doggedly.judge import weak_tests

    source = read_file(path)
    if python_syntax.parse_python(source) is None:
        problem = f"{Path(path).stem}.py:{python_syntax.syntax_error(source.encode()) or '1: too long'}"
        raise DoggedlyError(f"The tests must be Python, for pytest or unittest. {problem} Mend {path}.")
    tests = new_code.runnable(source, [])
    weak = weak_tests.weak_tests(new_code.TEST_FILE, tests)
    if len(weak) >= tests.count("def test"):
        raise DoggedlyError(f"No test in {path} has a meaningful assertion. Add one that checks a result.")
    return source


async def start_replay(recorded: RecordedRun) -> ReplayStart:
    request, tests = recorded.request, recorded.graph_input["given_tests"]
    graph_input = {"request": request, "given_tests": tests and str(tests), "first_run": recorded.run_id}
    return ReplayStart(request=request, graph_input=graph_input, sandboxed=True)


def present(output: Json, *, whole: bool = False) -> str:
    attempts = plural(output["attempts"], "attempt")
    if output["outcome"] == "done":
        passed = plural(len(output["red_to_green"]), "test")
        lines = [
            f"Proof: {output['proof']}, in {attempts}. {passed} failed on empty code and passed on this."
        ]
    elif output.get("tasks"):
        lines = ["FAILED. These accepted files were left as they are. See `diff --task follow-up`."]
    else:
        lines = [f"FAILED after {attempts}." + (" This is the best one." if output["files"] else "")]
    lines += [f"- {output['out']}/{path}" for path in output["files"]]
    lines += [f"- {output['out']}/{path} (tests: {_AUTHORS[output['tests_by']]})" for path in output["tests"]]
    lines += receipt.lines(output | {"red_to_green": []}, whole=whole)
    lines += [*(f"Note: {note}" for note in output["notes"]), f"Sandbox: {output['sandbox']}"]
    return as_lines(lines)


def _subgraphs() -> dict[str, Any]:
    from doggedly.coding.fix.graph import build

    return {"fix": build()}


AGENT = Agent(
    name="solve",
    description="Plan, write, test and fix new code.",
    build=lazy_build("doggedly.coding.solve.graph"),
    input=SolveInput,
    prepare=prepare,
    reads_files=True,
    present=present,
    present_all=partial(present, whole=True),
    needs_model=True,
    version=3,
    reply=lambda text: {"follow_up": text},
    steerable=True,
    configurable=("check", "attempts", "candidates", "ask_after"),
    delivers="diff",
    subgraphs=_subgraphs,
    open_inputs=("task", "check", "attempts", "candidates", "ask_after"),
    replay=start_replay,
)
