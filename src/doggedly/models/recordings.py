"""The file that `replay:FILE` reads. Unknown keys are ignored, so an exported run is one too."""

import json
from pathlib import Path

from pydantic import BaseModel, Field

from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.models import Finish
from doggedly.core.run import Json
from doggedly.core.validation import parse

_MAX_BYTES = 256 * 2**20


class ToolCall(BaseModel):
    name: str
    args: Json = {}


class Call(BaseModel):
    role: str
    task: str | None = None
    prompt: str | None = None
    message: Json | None = None
    text: str | None = None
    tool_calls: list[ToolCall] = []
    finish: Finish = "stop"


class RecordedModel(BaseModel):
    window: int = Field(default=200_000, ge=128)
    max_output: int | None = Field(default=None, ge=0)  # embeddings have no output
    tools: bool = True
    parameters: int | None = None


class Recording(BaseModel):
    calls: list[Call]
    models: dict[str, RecordedModel] = {}


def load_recording(path: Path) -> Recording:
    what = f"The recording {path}"
    try:
        path = path.expanduser()
        if not path.is_file():
            raise DoggedlyError(f"{what} is not a file. Check the path after `replay:`.")
        if path.stat().st_size > _MAX_BYTES:
            raise DoggedlyError(f"{what} is over the limit of {_MAX_BYTES // 2**20} MiB.")
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RuntimeError) as error:
        raise DoggedlyError(f"{what} cannot be read as JSON: {error}.") from None
    recording = parse(Recording, data, what)
    for number, call in enumerate(recording.calls):
        if call.message is None and call.text is None and not call.tool_calls:
            raise DoggedlyError(f"{what}: `calls.{number}` needs a `message`, `text` or `tool_calls`.")
    return recording
