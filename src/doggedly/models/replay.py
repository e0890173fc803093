"""Stored replies in place of a model. It keeps no position, so it carries on in a new process."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from langchain_core.messages import AIMessage
from pydantic import BaseModel, Field

from doggedly.base.errors import DoggedlyError, ProviderError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, one_line
from doggedly.base.validation import parse
from doggedly.models.limits import Limits, model_info
from doggedly.models.model import Finish, ModelInfo, Reply, Request, Tokens
from doggedly.models.names import Name
from doggedly.models.normalize import tokens_of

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
        raise DoggedlyError(f"{what} cannot be read as JSON in UTF-8: {error}.") from None
    if isinstance(data, dict) and "calls" not in data and "status" in data:
        raise DoggedlyError(
            f"{path} is a run's JSON, not an export. Make one with `doggedly export ID --out FILE`."
        )
    recording = parse(Recording, data, what)
    for number, call in enumerate(recording.calls):
        if call.message is None and call.text is None and not call.tool_calls:
            raise DoggedlyError(f"{what}: `calls.{number}` needs a `message`, `text` or `tool_calls`.")
    return recording


class ReplayModel:
    def __init__(self, name: Name, settings: Settings, role: str | None) -> None:
        recording = load_recording(Path(name.model))
        self._file = name.model
        self._calls: dict[tuple[str, str | None], list[Call]] = defaultdict(list)
        for call in recording.calls:
            self._calls[call.role, call.task].append(call)
        # A role that was never called may still have been looked at, and most runs have one model.
        model = recording.models.get(role or "") or next(iter(recording.models.values()), RecordedModel())
        limits = Limits(window=model.window, tools=model.tools, parameters=model.parameters)
        self._info = model_info(str(name), limits, settings)
        if model.max_output and not (settings.window or settings.max_output_tokens):
            # Exactly as recorded: prompts are cut to fit it, and must come out the same.
            self._info = replace(self._info, max_output=model.max_output)

    async def info(self) -> ModelInfo:
        return self._info

    async def send(self, request: Request) -> Reply:
        call = self._find(request)
        message = self._message(call)
        return Reply(message=message, finish=call.finish, tokens=tokens_of(message, request))

    def cost(self, tokens: Tokens) -> float | None:
        return 0.0

    async def close(self) -> None:
        """Nothing is held open."""

    def _find(self, request: Request) -> Call:
        """Find a request's recorded call, by prompt before position, as parallel calls may change order."""
        calls = self._calls.get((request.role, request.task), [])
        same = [place for place, call in enumerate(calls) if request.prompt and call.prompt == request.prompt]
        place = min(same, key=lambda place: abs(place - request.index), default=request.index)
        if place >= len(calls):
            task = f" on task {request.task}" if request.task else ""
            raise ProviderError(
                "stop",
                f"The recording {self._file} has no reply {place + 1} for the {request.role}{task}. "
                "It ends here, or the run has left the recorded path: resume it with a real --model.",
            )
        return calls[place]

    def _message(self, call: Call) -> AIMessage:
        if call.message is None:
            calls = [{"name": one.name, "args": one.args, "id": None} for one in call.tool_calls]
            return AIMessage(call.text or "", tool_calls=calls)
        try:
            return AIMessage(**call.message["data"]).model_copy(deep=True)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ProviderError(
                "stop",
                f"The recording {self._file} has a `message` for the {call.role} that is not a model's "
                f"reply in LangChain's message_to_dict form ({one_line(str(error))}).",
            ) from None
