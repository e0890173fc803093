"""Corrected routes, kept beside the desk file so that the file itself stays as its owner wrote it."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from doggedly.agents.triage.files import read_bytes
from doggedly.core.encoding import decode_file
from doggedly.core.errors import DoggedlyError
from doggedly.core.text import one_line, without_controls

_CHARS = 1000


def file_of(desk: Path) -> Path:
    return desk.with_suffix(".examples.jsonl")


def read(desk: Path) -> dict[str, str]:
    """Each text's route. A later correction replaces an earlier one."""
    path = file_of(desk)
    if not os.path.exists(path):
        return {}
    found: dict[str, str] = {}
    for number, line in enumerate(decode_file(read_bytes(path, 50), str(path)).split("\n"), 1):
        try:
            example = json.loads(line) if line.strip() else None
            found |= {example["text"].strip(): example["route"].strip()} if example else {}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise DoggedlyError(
                f'Line {number} of {path} is no example. Write it as {{"text": "…", "route": "…"}}.'
            ) from None
    return found


def add(desk: Path, corrections: Iterable[tuple[str, str]]) -> Path:
    """Each is a text and its route. They go in one write, so that two people's lines do not mix."""
    path, known = file_of(desk), read(desk)
    wanted = {one_line(without_controls(text), _CHARS): route for text, route in corrections}
    new = [{"text": text, "route": route} for text, route in wanted.items() if known.get(text) != route]
    try:
        with path.open("a+b", buffering=0) as file:
            file.seek(max(file.tell() - 1, 0))
            lead = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(lead + "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in new).encode())
    except OSError as error:
        raise DoggedlyError(f"Cannot write {path}: {error.strerror}. Make its folder writable.") from None
    return path
