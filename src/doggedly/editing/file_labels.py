"""The ways in which models name the file that a code block holds."""

import re
from collections.abc import Sequence

_LEAD = re.compile(
    r"^(?:#+\s+|[-*>]\s+|\d+[.)]\s+)*[*_]*"
    r"(?:(?:new |updated |modified |fixed )?(?:file ?name|file ?path|file|path)(?: \d+)?[*_]*\s*:[*_]*\s*)?",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"\s+\([\w ,]+\)$")
_COMMENT = re.compile(r"\s*(?:#|//|--|;|/\*|<!--)\s*(.+?)\s*(?:\*/|-->)?\s*")
_FILE = re.compile(
    r"(?:.*/)?(?:[^/]*\.[A-Za-z][\w-]{0,14}|(?:GNU)?[Mm]akefile|Dockerfile|[Jj]ustfile|Gemfile|Rakefile|"
    r"LICENSE|README|NOTICE|CHANGES|CHANGELOG|VERSION)|[\w.-]+(?:/[\w.-]+)+"
)
_PROSE = re.compile(
    r"[`*\"<>|?:=]|(?:^|\s)(?:here|is|the|this|in|to|of|for|and|from|with|run|use|update[ds]?|create|"
    r"edit|modif\w+|fixed|corrected|see|import|python3?|pytest|node|delete)\s",
    re.IGNORECASE,
)
_LONGEST = 400


def as_path(line: str, expected: Sequence[str]) -> str | None:
    """The path, if the line is nothing but one and its decoration."""
    line = line.strip()
    if line in expected:
        return line
    if len(line) > _LONGEST:
        return None
    lead = _LEAD.match(line)
    # Underscores are emphasis only when they also close: `__init__.py` is a name.
    start = len(lead[0].rstrip("_")) if lead else 0
    name = _ASIDE.sub("", line[start:].rstrip(":* ")).strip("`*\"': ")
    if name.startswith("_") and name.endswith("_"):
        name = name.strip("_")
    name = name.replace("\\_", "_").replace("\\", "/").removeprefix("./")
    if name in expected:
        return name
    if not _FILE.fullmatch(name) or _PROSE.search(name):
        return None
    tail = name.removeprefix("/").removeprefix("path/to/")
    longer = [path for path in expected if f"/{path}".endswith(f"/{tail}")]
    return longer[0] if len(longer) == 1 and not name.startswith("/") else name


def in_info(info: str, expected: Sequence[str]) -> str | None:
    """```python src/a.py, ```python:src/a.py, ```python title="src/a.py" or ```src/a.py"""
    return as_path(re.sub(r"^[\w+#-]+(?::|\s+)(?:\w+=)?", "", info), expected)


def in_comment(line: str, expected: Sequence[str]) -> str | None:
    comment = _COMMENT.fullmatch(line) if len(line) < _LONGEST and not line.startswith("#!") else None
    path = as_path(comment[1], expected) if comment else None
    return path if path and (" " not in path or path in expected) else None


def in_sentence(line: str, expected: Sequence[str]) -> str | None:
    """The one file that a sentence such as "Here is the new `src/a.py`:" speaks of."""
    if len(line) > _LONGEST:
        return None
    quoted = re.findall(r"`([^`]+)`", line)
    words = [word.rstrip(".,") for word in line.split()]
    paths = {path for word in words + quoted if (path := as_path(word, expected)) in expected}
    paths |= {path for word in quoted if "/" in word and (path := as_path(word, expected))}
    return paths.pop() if len(paths) == 1 else None
