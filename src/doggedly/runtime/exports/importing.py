"""Stores an exported file as a run that can be read and never driven. Nothing in the file is trusted."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from doggedly.base.errors import Conflict, DoggedlyError
from doggedly.base.settings import Settings
from doggedly.base.text import Json, one_line
from doggedly.base.validation import parse
from doggedly.models.model import Finish
from doggedly.runtime import intake
from doggedly.runtime.exports.file import Export, ExportedRun, checked, read_json
from doggedly.runtime.registry import Registry
from doggedly.runtime.run import ENDED, Status
from doggedly.runtime.storage import effects, events, ledger, records, runs, turns
from doggedly.runtime.storage.backend import Database, Sql

# The bounds are those of the database's columns, and of a date that can be printed.
_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Amount = Annotated[float, Field(ge=0, lt=2**35)]


class _Usage(BaseModel):
    input_tokens: int = Field(ge=0, lt=2**40)
    output_tokens: int = Field(ge=0, lt=2**40)
    cached_tokens: int = Field(0, ge=0, lt=2**40)


class _Total(_Usage):
    calls: _Count
    cost_usd: _Amount | None


class _Run(ExportedRun):
    reason: str | None
    usage: _Total
    seconds: _Amount


class _Call(_Usage):
    role: str
    task: str | None
    model: str
    prompt: str
    message: Json
    finish: Finish
    cost: _Amount | None


class _Message(BaseModel):
    parent: str | None
    message: Json


class _Event(BaseModel):
    time: _Amount
    kind: str
    message: str
    task: str | None
    data: Json


class _Turn(BaseModel):
    input: Json
    status: Status
    reason: str | None
    output: Json


class _FullExport(Export):
    """The parts of an export that a replay has no use for, too."""

    run: _Run
    messages: dict[str, _Message]
    events: list[_Event]
    earlier_turns: list[_Turn] = []


class _Calls(BaseModel):
    calls: list[_Call]


async def import_run(database: Database, file: Path, wanted_id: str | None) -> str:
    """Return the new run's id. Unless one is wanted, that is the exported run's own if it is free."""
    data = read_json(file)
    full = checked(_FullExport, data, file)
    calls = parse(_Calls, {"calls": full.calls}, f"The exported run {file}").calls
    order = _parents_first(full, calls, file)
    _check_outputs(full, file)
    own = [full.run.id] if intake.is_id(full.run.id) and wanted_id is None else []
    ids, run = [*own, intake.run_id(wanted_id, "import")], full.run

    def create(sql: Sql) -> str:
        patches = full.model_dump(include={"patch", "task_patches", "patch_left_out"})
        columns: Json = {
            "agent": run.agent,
            "version": full.agent_version,
            "origin": {"imported": {"file": records.put(sql, data), "patches": records.put(sql, patches)}},
            "request": "",
            "input": run.input,
            "settings": Settings.model_validate({}).model_dump(),
            "turn": len(full.earlier_turns),
            "turn_input": full.turns[-1],
        }
        if not (run_id := next((each for each in ids if runs.create(sql, id=each, **columns)), None)):
            raise Conflict(f"There is already a run `{wanted_id}`. Give the import another id.")
        _store_history(sql, run_id, full, calls, order)
        events.add(sql, run_id, "notice", f"Imported {one_line(run.id)} from {file}. Nothing was executed.")
        if full.patch_left_out:
            events.add(
                sql,
                run_id,
                "notice",
                f"A patch is left out, or not whole. {one_line(full.patch_left_out, 300)}",
            )
        return run_id

    return await database.write(create)


def _parents_first(full: _FullExport, calls: list[_Call], file: Path) -> list[str]:
    parents = {key: [each.parent] if each.parent else [] for key, each in full.messages.items()}
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError:
        order = [""]
    if {*order, *(call.prompt for call in calls if call.prompt)} - parents.keys():
        raise DoggedlyError(f"The `messages` of {file} are damaged. Export the run again.")
    return order


def _check_outputs(full: _FullExport, file: Path) -> None:
    """Refuse an output that its agent cannot present, which would break `show` later."""
    agent = Registry().installed(full.run.agent)
    outputs = [full.run.output, *(turn.output for turn in full.earlier_turns)]
    try:
        for output in filter(None, outputs):
            if agent and agent.present:
                agent.present(output)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise DoggedlyError(
            f"The `run.output` of {file} is not one of `{full.run.agent}`. Export the run again, or upgrade "
            "doggedly if a newer one made the file."
        ) from None


def _store_history(sql: Sql, run_id: str, full: _FullExport, calls: list[_Call], order: list[str]) -> None:
    # All runs share the messages, so each is named by its content here and not by the file.
    names: dict[str | None, str] = {None: "", "": ""}
    for key in order:
        names[key] = records.put_message(sql, names[full.messages[key].parent], full.messages[key].message)
    steps: dict[Any, list[str]] = defaultdict(list)
    for event in full.events:
        events.add(sql, run_id, event.kind, event.message, task=event.task, data=event.data, at=event.time)
        if event.kind == "call":
            steps[str(event.data.get("role")), event.task].append(str(event.data.get("checkpoint")))
    shape = records.put(sql, {"tools": [], "schema": None})
    for number, call in enumerate(calls):
        step = steps[call.role, call.task].pop(0) if steps[call.role, call.task] else ""
        about: Json = call.model_dump(exclude={"message"}) | {
            "prompt": names[call.prompt],
            "reply": call.message,
        }
        ledger.add(sql, run_id, ledger.Entry(key=str(number), checkpoint=step, shape=shape, **about))
    for number, effect in enumerate(each for each in full.effects if not each.call):
        effects.begin(sql, run_id, str(number), effect.name, effect.task)
        if effect.outcome:
            effects.finish(sql, run_id, str(number), dict(effect.outcome.items()))
    for number, turn in enumerate(full.earlier_turns):
        turns.add(sql, run_id, turns.Turn(number=number, **turn.model_dump()))
    run = full.run
    ending: Json = {"status": run.status, "reason": run.reason}
    if run.status not in ENDED:  # or a server would drive it
        reason = f"It was {run.status} when it was exported. {run.reason or ''}".strip()
        ending = {"status": "cancelled", "reason": reason}
    spent = run.usage.model_dump(exclude={"cost_usd"})
    spent |= {"cost": run.usage.cost_usd or 0.0, "unpriced": int(run.usage.cost_usd is None)}
    runs.update(sql, run_id, output=run.output, seconds=run.seconds, **ending, **spent)
