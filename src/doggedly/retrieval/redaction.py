"""Keeping the values in secret files from models, even when the files are committed."""

import re
from collections.abc import Mapping

from doggedly.core.document import decode
from doggedly.core.ports.workspace import Repository
from doggedly.core.sensitive_paths import is_secret

HIDDEN = "[hidden]"

_SETTING = re.compile(
    r"""[\s#-]*+(?:export\s+)?["']?([\w./:@-]{1,200}?)["']?\s*+(?:=|:\s)\s*+["']?(?![{\[|>]\s*$)"""
    r"""((?<=")[^"]+|(?<=')[^']+|(?:\S| (?!#))+)"""
)
_JSON_PAIR = re.compile(r'"([^"]{1,200})"\s*+:\s*+"((?:\\.|[^"\\])++)"')
_LOOSE = re.compile(r"(?<=password )\S+|[\w+/=.-]{16,}")
# A word such as "development" or "localhost" is a setting, and is all over ordinary output.
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,11}|[\d.]{1,15},?|[\"']{1,2}")
_SENSITIVE = re.compile(r"pass|pwd|secret|token|key|auth|credential|salt|private", re.IGNORECASE)
_SHORTEST = 6
_MAX_BYTES = 200_000


async def read_secrets(repository: Repository, commit: str) -> dict[str, bytes]:
    paths = [path for path in await repository.files(commit) if is_secret(path)]
    return await repository.read(commit, paths) if paths else {}


def redact(text: str, secrets: Mapping[str, bytes]) -> str:
    """Without the values that these files hold, for text that code may have printed."""
    values = {value for data in secrets.values() for value in _values(data)}
    for value in sorted(values, key=lambda value: (-len(value), value)):
        text = text.replace(value, HIDDEN)
    return text


def stand_in(data: bytes) -> bytes:
    """The file with its names and plain settings but no secret value, so that code can still load it."""
    if len(data) > _MAX_BYTES or b"\0" in data:
        return b""
    lines = decode(data).split("\n")
    for row, line in enumerate(lines):
        for start, end in reversed(_secret_spans(line)):
            line = line[:start] + HIDDEN + line[end:]
        lines[row] = line
    return "\n".join(lines).encode()


def _values(data: bytes) -> set[str]:
    lines = decode(data[:_MAX_BYTES]).split("\n")
    return {
        line[start:end] for line in lines for start, end in _secret_spans(line) if end - start >= _SHORTEST
    }


def _secret_spans(line: str) -> list[tuple[int, int]]:
    setting = _SETTING.match(line)
    pairs = list(_JSON_PAIR.finditer(line)) or ([setting] if setting and setting[2].strip("=") else [])
    if pairs:
        return [pair.span(2) for pair in pairs if _SENSITIVE.search(pair[1]) or not _PLAIN.fullmatch(pair[2])]
    # A line of a key, or of a .netrc.
    return [] if line.startswith(("-----", "[")) else [found.span() for found in _LOOSE.finditer(line)]
