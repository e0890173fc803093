"""Refusals, and how every error reaches a caller: a status code and `{"detail": "cause and fix"}`."""

import json
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from doggedly.base.disk import DISK_FULL, is_full
from doggedly.base.errors import Broken, Conflict, DoggedlyError, UnknownRun
from doggedly.base.text import clip, one_line


class Forbidden(DoggedlyError):
    """The operator did not allow it."""


class Missing(DoggedlyError):
    """The run exists, but not this part of it."""


class Overloaded(DoggedlyError):
    """A limit on waiting runs or open streams is reached."""


_STATUSES = {Forbidden: 403, UnknownRun: 404, Missing: 404, Conflict: 409, Overloaded: 429, Broken: 503}


class AsciiJson(JSONResponse):
    """A JSON response in ASCII, since text from outside may hold lone surrogates that UTF-8 cannot carry."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def problem(status: int, message: str, headers: dict[str, str] | None = None) -> AsciiJson:
    return AsciiJson({"detail": clip(message, 4000)}, status, headers)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(DoggedlyError)
    async def refused(_: Request, error: DoggedlyError) -> AsciiJson:
        error = Broken(DISK_FULL) if is_full(error) else error
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 422)
        return problem(status, str(error), {"Retry-After": "5"} if status in (429, 503) else None)

    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> AsciiJson:
        if is_full(error):
            return problem(503, DISK_FULL, {"Retry-After": "5"})
        return problem(500, "This is a fault in doggedly. The server's log has the trace.")

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> AsciiJson:
        return problem(422, " ".join(map(_finding, error.errors()[:5])))


def _finding(found: dict[str, Any]) -> str:
    if found["type"] == "json_invalid" or tuple(found["loc"]) == ("body",):
        return "The body must be a JSON object, sent with Content-Type: application/json."
    key = one_line(".".join(map(str, found["loc"][1:])))
    if found["type"] == "extra_forbidden":
        return f"There is no key `{key}`. /openapi.json lists the keys."
    return f"`{key}`: {found['msg']}."
