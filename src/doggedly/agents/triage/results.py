"""Writing results beside the input's columns, in cells that no spreadsheet or terminal will run."""

import asyncio
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from doggedly.agents.triage.markup import as_text
from doggedly.agents.triage.tables import JSON_SUFFIXES
from doggedly.core.context import Context
from doggedly.core.errors import DoggedlyError
from doggedly.core.run import Json
from doggedly.core.text import digest, map_text, storable, without_controls

_ADDED = ("route", "reply", "summary", "error")
_IF_USED = ("priority", "would_run", "sources", "answered_by")
_UNFINISHED = {"error": "Not finished: the run is waiting or was stopped."}
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9][0-9.,]*")


def default_path(source: Path, *, rehearsal: bool) -> Path:
    """A rehearsal never takes the place of real results."""
    suffix = source.suffix.lower()
    kind = ".jsonl" if suffix in JSON_SUFFIXES else ".tsv" if suffix == ".tsv" else ".csv"
    return source.with_name(f"{source.stem}-{'rehearsed' if rehearsal else 'triaged'}{kind}")


def check_writable(path: Path, inputs: Sequence[str | Path | None]) -> None:
    if any(other and os.path.realpath(path) == os.path.realpath(other) for other in inputs):
        raise DoggedlyError(f"The results would overwrite {path}, which is an input. Give another --out.")
    in_the_way = os.path.exists(path) and not os.path.isfile(path)
    if in_the_way or not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        raise DoggedlyError(
            f"Cannot write {path}. Give --out a file in a folder that exists and is writable."
        )
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DoggedlyError(f"Cannot write the workbook {path}. Give --out a .csv, .tsv or .jsonl file.")


def table_text(
    path: Path, header: Sequence[str], rows: Sequence[list[Any]], found: Sequence[Json | None], *, bom: bool
) -> str:
    """The file's ending chooses the format."""
    added = [*_ADDED, *(key for key in _IF_USED if any(result and result.get(key) for result in found))]
    names = _distinct(list(map(without_controls, header)), added)
    table = [
        [*cells, *((result or _UNFINISHED).get(key, "") for key in added)]
        for cells, result in zip(rows, found, strict=True)
    ]
    table = map_text(without_controls, table)
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        objects = [json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) for row in table]
        text = "[\n" + ",\n".join(objects) + "\n]\n" if suffix == ".json" else "\n".join(objects) + "\n"
    else:
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter="\t" if suffix == ".tsv" else ",")
        writer.writerows([inert(as_text(cell)) for cell in row] for row in [names, *table])
        text = "\ufeff" * bom + buffer.getvalue()
    return text


def inert(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


async def hand_over(context: Context, path: Path, text: str) -> None:
    """Write a file of results. One in the way is kept, unless it is exactly as some run of triage left it."""
    path, data, records = path.resolve(), storable(text).encode(), context.services.records

    def name(content: bytes) -> str:
        return f"triage:wrote:{digest([str(path), hashlib.sha256(content).hexdigest()])}"

    ours = os.path.isfile(path) and await records.recall(name(await asyncio.to_thread(path.read_bytes)))
    await records.remember(name(data), True)
    _, kept = await context.services.write_out({path.name: data}, str(path.parent), overwrite=bool(ours))
    for backup in kept:
        await context.emit("notice", f"The file that was at {path} is kept as {backup}.")


def _distinct(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """The input's names, then ours. Neither takes the place of another."""
    names: list[str] = []
    for number, name in enumerate([*header, *added]):
        while name and name.casefold() in map(str.casefold, names):
            name = f"triage_{name}" if number >= len(header) else f"{name}_{number + 1}"
        names.append(name or f"column_{number + 1}")
    return names
