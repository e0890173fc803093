"""The exported file, as far as a replay reads it. `models.recordings` reads its `calls` and `models`."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json, Status
from doggedly.core.text import one_line, storable_json
from doggedly.core.validation import parse
from doggedly.models.recordings import load_recording

FORMAT = "doggedly-run"
VERSION = 1
# They change the path that a run takes, and can do no harm.
KEPT_SETTINGS = ("profile", "role_profiles", "mutants", "mutation_time", "coverage")


class ExportedRun(BaseModel):
    id: str
    agent: str
    status: Status
    input: Json
    output: Json = {}


class ExportedAnswer(BaseModel):
    task: str | None
    kind: str
    question: str
    approved: bool
    note: str
    value: Any
    branch: list[int] = []
    in_tool: bool = False


class ExportedToolCall(BaseModel):
    name: str
    id: str | None
    arguments: Any


class ExportedEffect(BaseModel):
    task: str | None
    name: str
    outcome: dict[Literal["result", "error"], Any] | None = Field(min_length=1)
    """None when it was cut off."""
    call: ExportedToolCall | None = None
    """Set if the effect is a call of a tool in a user's graph."""
    approved: bool = False
    branch: list[int] = []
    in_tool: bool = False
    """It happened inside such a call, which a replay does not run."""


class CancelledTurn(BaseModel):
    """How much the run had used when it was cancelled, so that a replay stops there too."""

    calls: int = Field(ge=0)
    answers: int
    effects: int
    tools: int


class Export(BaseModel):
    run: ExportedRun
    agent_version: int
    folder: str | None
    """Where a module:attribute agent was found."""
    context: Json | None = None
    edit_format: Literal["auto", "tools", "whole"]
    settings: Json = {}
    turns: list[Json] = Field(min_length=1)
    """What the graph was given: at the start, and at each `reply`."""
    cancelled: dict[str, CancelledTurn] = {}
    """By their places in `turns`."""
    records: dict[str, Any]
    """Those that the first turn names."""
    tree: str | None
    calls: list[Json]
    answers: list[ExportedAnswer]
    effects: list[ExportedEffect]


def read_export(path: Path) -> Export:
    if not path.is_file():
        raise DoggedlyError(f"There is no file {path}. Make one with `doggedly export ID --out FILE`.")
    load_recording(path)
    data = json.loads(path.read_bytes())
    if data.get("format") != FORMAT:
        raise DoggedlyError(
            f"{path} is not an exported run. For its replies alone, give a command --model replay:{path}."
        )
    if data.get("version") != VERSION:
        raise DoggedlyError(
            f"{path} has format version {one_line(str(data.get('version')), 20)}, and this doggedly reads "
            f"{VERSION}. Upgrade doggedly."
        )
    try:
        return parse(Export, storable_json(data), f"The exported run {path}")
    except RecursionError:
        raise DoggedlyError(f"{path} is nested too deeply to be an exported run.") from None
