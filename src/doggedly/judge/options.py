"""The inputs that say how a repository is tested. `build` and `verify` share them."""

from difflib import get_close_matches
from typing import Annotated

from pydantic import AfterValidator, Field

from doggedly.base.errors import DoggedlyError, Failed
from doggedly.base.secrets import is_secret_variable
from doggedly.base.settings import Settings, Strict
from doggedly.base.text import Json
from doggedly.base.validation import AbsolutePath, OneOrMore
from doggedly.ecosystems.common.report import Report, Suite
from doggedly.testrun import reports

Several = Annotated[list[str], OneOrMore, Field(default_factory=list, max_length=200)]

CONFIGURABLE = ("test", "check", "setup", "readable", "variables", "service")


def _storable(variables: list[str]) -> list[str]:
    for name, has_value, value in (variable.partition("=") for variable in variables):
        if has_value and is_secret_variable(name, value):
            raise ValueError(
                f"{name} looks like a secret, and a value given as {name}=... is stored with the run. "
                f"Export it in your shell and give plain {name} instead"
            )
    return variables


class TestOptions(Strict):
    repo: AbsolutePath = Field(".", validate_default=True)
    test: str | None = None
    check: Several
    must_pass: Several
    uncommitted: bool = False
    require_proof: bool = False
    setup: str | None = None
    readable: Annotated[list[AbsolutePath], OneOrMore, Field(default_factory=list, max_length=200)]
    variables: Annotated[Several, AfterValidator(_storable)]
    service: Several
    base: str | None = Field(None, min_length=1, max_length=1000)


class _Revision(Strict):
    rev: str = Field("HEAD", min_length=1, max_length=1000)


class VerifyInput(TestOptions, _Revision):
    quick: bool = False


def why_unprovable(suite: Suite | None, settings: Settings, *, quick: bool = False) -> str | None:
    """Say why a required proof cannot be given, if that is known before any test has run."""
    from doggedly.testrun.detection import RUNNERS  # which commands that only read runs do not need

    if quick:
        why = "--quick may leave tests out"
    elif not settings.mutants or not settings.coverage:
        why = "`coverage` is off" if settings.mutants else "`mutants` is 0"
    elif suite is None or RUNNERS[suite["runner"]].measure is None:
        why = f"`{suite['command']}` gives no coverage" if suite else "there are no tests"
    else:
        return None
    return f"--require-proof cannot be met, because {why}. The best verdict is `checked`."


class EmptyChange(DoggedlyError):
    """The two commits hold the same files."""


def named_tests(names: list[str], report: Report) -> list[str]:
    """The ids that the user's `--must-pass` names stand for."""
    if names and not report["named"]:
        raise Failed("--must-pass needs test names, and this test command gives only an exit code.")
    for name in names:
        if not reports.matching(report, name):
            close = get_close_matches(name, list(report["results"])[:5000], n=3, cutoff=0.4)
            hint = f" The closest: {', '.join(close)}." if close else ""
            raise Failed(f"--must-pass names `{name}`, and the suite has no such test.{hint}")
    found = list(dict.fromkeys(test for name in names for test in reports.matching(report, name)))
    if found and all(report["results"][test]["status"] == "skipped" for test in found):
        raise Failed("The tests of --must-pass are skipped, so they can show nothing. Remove the skip first.")
    return [test for test in found if report["results"][test]["status"] != "skipped"]


def access(request: Json) -> list[str]:
    """What the user let into the sandbox, for the receipt."""
    return [
        *([f"set-up command, with the network: {request['setup']}"] if request["setup"] else []),
        *(f"read-only path: {path}" for path in request["readable"]),
        *(f"variable: {variable.partition('=')[0]}" for variable in request["variables"]),
        *(f"service, inside the sandbox: {command}" for command in request.get("service", ())),
        *(f"MCP server, outside the sandbox: {server}" for server in request.get("mcp", ())),
    ]
