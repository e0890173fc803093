"""Writes and reads an exported run: one JSON value, with secrets masked.

`models.replay` also reads its `calls` and `models`.
"""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, TypeVar

from langgraph.checkpoint.base import CheckpointTuple
from pydantic import BaseModel, Field

from doggedly.base import secrets
from doggedly.base.errors import DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, map_text, one_line, storable_json, texts_in
from doggedly.base.validation import parse
from doggedly.models.replay import load_recording
from doggedly.runtime.journal import plain
from doggedly.runtime.migrations import v0_3
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import Run, Status
from doggedly.runtime.storage import approvals, checkpoints, effects, events, ledger, notes, records
from doggedly.runtime.storage.backend import Backend, Sql
from doggedly.runtime.storage.runs import StoredRun
from doggedly.runtime.storage.turns import earlier

FORMAT = "doggedly-run"
VERSION = 1
# The settings that a replay takes from the file. They change the path of a run, and can do no harm.
KEPT_SETTINGS = ("profile", "role_profiles", "mutants", "mutation_time", "coverage")

_ALL = 2**31 - 1
MASK = "[secret]"
_RECORD_KEY = re.compile("[0-9a-f]{32}")


# The parts of the file that a replay reads.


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
    agent_version: int = Field(ge=0, lt=2**31)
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
    patch: str | None = None
    task_patches: dict[str, str] = {}
    patch_left_out: str | None = None
    """Why a patch is missing."""


_Export = TypeVar("_Export", bound=Export)


def read_export(path: Path) -> Export:
    return checked(Export, read_json(path), path)


def read_json(path: Path) -> Json:
    if not path.is_file():
        raise DoggedlyError(f"There is no file {path}. Make one with `doggedly export ID --out FILE`.")
    load_recording(path)
    data: Json = json.loads(path.read_bytes(), parse_constant=_finite, parse_float=_finite)
    if data.get("format") != FORMAT:
        raise DoggedlyError(
            f"{path} is not an exported run. For its replies alone, give a command --model replay:{path}."
        )
    if data.get("version") != VERSION:
        raise DoggedlyError(
            f"{path} has format version {one_line(str(data.get('version')), 20)}, and this doggedly reads "
            f"{VERSION}. Upgrade doggedly."
        )
    return data


def _finite(text: str) -> float | None:
    """Parse a float, turning NaN and infinity into None, since no JSON that we give out may hold them."""
    return number if math.isfinite(number := float(text)) else None


def checked(kind: type[_Export], data: Json, path: Path) -> _Export:
    """Validate an export and convert it to today's format, whichever release wrote it."""
    what = f"The exported run {path}"
    try:
        parse(kind, data := storable_json(data), what)
        return parse(kind, v0_3.convert_export(data), what)
    except RecursionError:
        raise DoggedlyError(f"{path} is nested too deeply to be an exported run.") from None
    except (LookupError, TypeError, ValueError, AttributeError):
        raise DoggedlyError(
            f"The `run` or the `turns` of {path} are damaged. Export the run again."
        ) from None


# Writing an export.


async def export(backend: Backend, home: Path, stored: StoredRun, patches: Json) -> Json:
    starts = checkpoints.starts(await checkpoints.history(await backend.saver(), stored.run.id))
    turns = plain([each.checkpoint["channel_values"].get("__start__") for each in starts])
    turns = turns or [stored.turn_input]
    data = {
        "format": FORMAT,
        "version": VERSION,
        "doggedly": version("doggedly"),
        "run": asdict(stored.run),
        "agent_version": stored.version,
        "folder": stored.origin.get("folder"),
        "context": stored.origin.get("context"),
        "edit_format": stored.settings["edit_format"],
        "settings": {key: stored.settings[key] for key in KEPT_SETTINGS},
        "turns": turns,
        "tree": await tree_of(stored.run, home),
        **patches,
        **await backend.database.read(lambda sql: _tables(sql, stored, turns[0], starts)),
    }
    return _masked(data, stored.run)


async def tree_of(run: Run, home: Path) -> str | None:
    """The git tree that a run delivered, if its repository is still at hand."""
    agent = Registry().installed(run.agent)
    if agent and agent.delivers and run.output.get("commit"):
        from doggedly.git.repository import open_repository

        with suppress(DoggedlyError):
            repository = await open_repository(
                home, run.id, run.output.get("repo"), Settings.model_validate({})
            )
            return await repository.tree_id(run.output["commit"])
    return None


def _tables(sql: Sql, stored: StoredRun, start: Json, starts: list[CheckpointTuple]) -> Json:
    run_id = stored.run.id
    # A reply that the budget cut short was thrown away and asked for again.
    entries = [
        entry
        for entry in ledger.entries(sql, run_id)
        if ":cut:" not in entry.key and entry.finish != "abandoned"
    ]
    shapes = {key: records.get(sql, key) for key in {entry.shape for entry in entries}}
    named = {text for text in texts_in(start) if _RECORD_KEY.fullmatch(text) and records.has(sql, text)}
    answered = approvals.answered(sql, run_id)
    statuses: dict[object, str] = {stored.turn: stored.run.status}
    statuses |= {turn.number: turn.status for turn in earlier(sql, run_id)}
    tools = notes.listed(sql, run_id, notes.TOOL)

    def source(key: str) -> Json:
        noted = notes.get(sql, run_id, notes.source_key(key)) or {"tools": [], "branch": []}
        in_tool = {"in_tool": True} if tools.keys() & noted["tools"] else {}
        return in_tool | ({"branch": noted["branch"]} if any(noted["branch"]) else {})

    def used_through(place: int) -> Json:
        end = starts[place + 1].checkpoint if starts[place + 1 :] else None
        until = datetime.fromisoformat(end["ts"]).timestamp() if end else math.inf

        def count(keys: Iterable[str]) -> int:
            return sum("in_tool" not in source(key) for key in keys)

        def is_before(checkpoint: str) -> bool:
            return not end or checkpoint < end["id"]

        asked = [each for each in answered if each.approval.kind != "budget"]
        return {
            "calls": count(each.key for each in entries if is_before(each.checkpoint)),
            "answers": count(each.approval.id for each in asked if is_before(each.checkpoint)),
            "effects": count(effects.listed(sql, run_id, until=until)),
            "tools": sum(
                is_before(note["checkpoint"]) and not tools.keys() & note["within"] for note in tools.values()
            ),
        }

    return {
        "cancelled": {
            str(place): used_through(place)
            for place, point in enumerate(starts)
            if statuses.get(dict(point.metadata).get("turn")) == "cancelled"
        },
        "earlier_turns": [asdict(turn) for turn in earlier(sql, run_id)],
        "records": {key: records.get(sql, key) for key in sorted(named)},
        "models": {
            shapes[entry.shape].get("seat", entry.role): shapes[entry.shape].get("model", {})
            for entry in entries
        },
        "calls": [_call(entry) | source(entry.key) for entry in entries],
        "messages": records.message_tree(sql, [entry.prompt for entry in entries]),
        "answers": [
            {"task": asked.task, "kind": asked.approval.kind, "question": asked.approval.question}
            | asdict(asked.answer)
            | source(asked.approval.id)
            for asked in answered
            if asked.answer
        ],
        "effects": [
            *(effect | source(key) for key, effect in effects.listed(sql, run_id).items()),
            *(_tool_call(note) | {"in_tool": bool(tools.keys() & note["within"])} for note in tools.values()),
        ],
        "events": [asdict(event) for event in events.after(sql, run_id, 0, _ALL)],
    }


def _tool_call(note: Json) -> Json:
    outcome = {key: note[key] for key in ("result", "error") if key in note}
    about = {"call": note["call"], "approved": note["approved"]}
    return {"task": None, "name": note["call"]["name"], "outcome": outcome or None} | about


def _call(entry: ledger.Entry) -> Json:
    kept = (
        "role",
        "task",
        "model",
        "prompt",
        "finish",
        "input_tokens",
        "output_tokens",
        "cached_tokens",
        "cost",
    )
    return {name: getattr(entry, name) for name in kept} | {"message": entry.reply}


def _masked(data: Json, run: Run) -> Json:
    """Mask secrets in an export, including those of users' graphs and tools that the run did not know."""
    known = secrets.Secrets([run.input, data["turns"]], mask=lambda _: MASK)
    found = {value for text in set(texts_in(data)) for value in secrets.find(text)}
    # In these, the name of a value is the key of an object.
    found |= secrets.find(json.dumps(data["context"], ensure_ascii=False), "generated")
    found |= secrets.find(json.dumps([data["run"], data["answers"], data["effects"]], ensure_ascii=False))
    if (agent := Registry().installed(run.agent)) and agent.reads_files:
        # Its models are shown no key, so one in a reply is made up, and a replay must write it again.
        replies = "\n".join(texts_in(data["calls"]))
        others = "\n".join(texts_in([data["turns"], data["answers"], data["effects"]]))
        found = {value for value in found if value not in replies or value in others}
    known.add(found | secrets.hinted_at(run.input), sure=True)
    masked: Json = map_text(known.mask, data)
    return masked
