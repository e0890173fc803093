"""The inputs that say how a repository is tested. `build` and `verify` share them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from doggedly.base.secrets import is_secret_variable
from doggedly.base.settings import Strict
from doggedly.base.text import Json
from doggedly.base.validation import AbsolutePath, OneOrMore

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


def access(request: Json) -> list[str]:
    """What the user let into the sandbox, for the receipt."""
    return [
        *([f"set-up command, with the network: {request['setup']}"] if request["setup"] else []),
        *(f"read-only path: {path}" for path in request["readable"]),
        *(f"variable: {variable.partition('=')[0]}" for variable in request["variables"]),
        *(f"service, inside the sandbox: {command}" for command in request.get("service", ())),
        *(f"MCP server, outside the sandbox: {server}" for server in request.get("mcp", ())),
    ]
