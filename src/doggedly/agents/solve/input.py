"""What `solve` takes, and what is checked before a run exists."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from doggedly.core.encoding import read_file
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.settings import MAX_CANDIDATES, Strict
from doggedly.core.validation import AbsolutePath, OneOrMore, Words

if TYPE_CHECKING:
    from doggedly.core.context import Context

VERSION = 2


class SolveInput(Strict):
    task: Words
    out: AbsolutePath | None = None
    tests: AbsolutePath | None = None
    check: Annotated[list[str], OneOrMore] = Field(default_factory=list, max_length=20)
    attempts: int | None = Field(None, ge=1, le=50)
    candidates: int = Field(1, ge=1, le=MAX_CANDIDATES)
    ask_after: int | None = Field(None, ge=1)


async def prepare(request: Json, context: Context) -> Json:
    """The run keeps the tests' text, so that a later edit of the file cannot change them."""
    if request["out"]:
        existing = next(
            path for path in (Path(request["out"]), *Path(request["out"]).parents) if path.exists()
        )
        if not existing.is_dir():
            raise DoggedlyError(f"{existing} is a file, and --out needs a folder. Name another.")
    given = _checked_tests(request["tests"]) if request["tests"] else None
    return {"request": request, "given_tests": given, "first_run": context.run_id, "version": VERSION}


def _checked_tests(path: str) -> str:
    from doggedly.core.ports.workspace import Change
    from doggedly.languages import syntax
    from doggedly.proof import assertions, new_code, static

    source = read_file(path)
    if syntax.parse_python(source) is None:
        problems = static.problems([Change(path=Path(path).stem + ".py", old=None, new=source.encode())])
        raise DoggedlyError(
            f"The tests must be Python, for pytest or unittest. {' '.join(problems)} Mend {path}."
        )
    tests = new_code.runnable(source, [])
    weak = assertions.weak_tests(new_code.TEST_FILE, tests)
    if len(weak) >= tests.count("def test"):
        raise DoggedlyError(f"No test in {path} has a meaningful assertion. Add one that checks a result.")
    return source
