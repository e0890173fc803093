"""Gathers a stored run into one JSON value, without keys."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json, Run
from doggedly.core.settings import Settings
from doggedly.engine.journal import plain
from doggedly.engine.registry import Registry
from doggedly.engine.replay.file import FORMAT, KEPT_SETTINGS, VERSION
from doggedly.storage import approvals, checkpoints, effects, events, ledger, records
from doggedly.storage.backend import Backend, Sql
from doggedly.storage.runs import StoredRun

_ALL = 2**31 - 1
_RECORD_KEY = re.compile("[0-9a-f]{32}")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
# As in `--env NAME=value`, an MCP server's command or an address.
_ASSIGNMENT = re.compile(r"""([\w-]+)=["']?([^\s"'&$][^\s"'&]*)""")
_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SHORTEST_SECRET = 8


async def export(backend: Backend, home: Path, stored: StoredRun) -> Json:
    points = await checkpoints.history(await backend.saver(), stored.run.id)
    turns = plain(checkpoints.inputs(points)) or [stored.turn_input]
    data = {
        "format": FORMAT,
        "version": VERSION,
        "doggedly": version("doggedly"),
        "run": stored.run.to_json(),
        "agent_version": stored.version,
        "folder": stored.origin.get("folder"),
        "context": stored.origin.get("context"),
        "edit_format": stored.settings["edit_format"],
        "settings": {key: stored.settings[key] for key in KEPT_SETTINGS if key in stored.settings},
        "turns": turns,
        "tree": await tree_of(stored.run, home),
        **await backend.database.read(lambda sql: _tables(sql, stored.run.id, turns[0])),
    }
    secrets = _secrets(stored.run.input)
    hidden: Json = _without(re.compile("|".join(map(re.escape, secrets))), data) if secrets else data
    return hidden


async def tree_of(run: Run, home: Path) -> str | None:
    """The git tree that a run delivered, if its repository is still at hand."""
    agent = Registry().installed(run.agent)
    if agent and agent.delivers and run.output.get("commit"):
        from doggedly.workspace import open_repository

        with suppress(DoggedlyError):
            repository = await open_repository(
                home, run.id, run.output.get("repo"), Settings.model_validate({})
            )
            return await repository.tree_id(run.output["commit"])
    return None


def _tables(sql: Sql, run_id: str, start: Json) -> Json:
    # A reply that the budget cut short was thrown away and asked for again.
    entries = [
        entry
        for entry in ledger.entries(sql, run_id)
        if ":cut:" not in entry.key and entry.finish != "abandoned"
    ]
    shapes = {key: records.get(sql, key) for key in {entry.shape for entry in entries}}
    named = {text for text in _strings(start) if _RECORD_KEY.fullmatch(text) and records.has(sql, text)}
    return {
        "records": {key: records.get(sql, key) for key in sorted(named)},
        "models": {
            shapes[entry.shape].get("seat", entry.role): shapes[entry.shape].get("model", {})
            for entry in entries
        },
        "calls": [_call(entry) for entry in entries],
        "messages": records.message_tree(sql, [entry.prompt for entry in entries]),
        "answers": [
            {"task": asked.task, "kind": asked.approval.kind, "question": asked.approval.question}
            | asdict(asked.answer)
            for asked in approvals.answered(sql, run_id)
            if asked.answer
        ],
        "effects": effects.listed(sql, run_id),
        "events": [asdict(event) for event in events.after(sql, run_id, 0, _ALL)],
    }


def _call(entry: ledger.Entry) -> Json:
    kept = ("role", "task", "model", "prompt", "finish", "input_tokens", "output_tokens", "cost")
    return {name: getattr(entry, name) for name in kept} | {"message": entry.reply}


def _secrets(run_input: Json) -> list[str]:
    """A run stores no key of ours, but a tool may have printed one, or a command may hold one."""
    given = [text for key in ("variables", "mcp", "setup", "urls") for text in _strings(run_input.get(key))]
    pairs = [*os.environ.items(), *(pair for text in given for pair in _ASSIGNMENT.findall(text))]
    found = {value for name, value in pairs if _SECRET_NAME.search(name) and _could_be_a_key(value)}
    found |= {word for text in given for word in _PASSWORD.findall(text) if len(word) >= _SHORTEST_SECRET}
    return sorted(found, key=len, reverse=True)


def _could_be_a_key(value: str) -> bool:
    """Not a path, a number or a plain word, which the run's code and prompts may hold too."""
    return len(value) >= _SHORTEST_SECRET and not re.fullmatch(r"[/~].*|\d+|[a-z._]{1,19}", value)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _without(secrets: re.Pattern[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without(secrets, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(secrets, item) for item in value]
    return secrets.sub("[secret]", value) if isinstance(value, str) else value
