"""The `whole` format: a path on its own line, then the whole file in a fence.

A line `DELETE path`, outside any fence, deletes that file. If the reply also holds the file, it is made anew.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from doggedly.base.errors import ToolError
from doggedly.base.text import without_reasoning
from doggedly.ecosystems.python.language import Python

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
_MAX_LABEL_CHARS = 400

_HOW = "Write each file's path on a line of its own, then the whole file in a fenced block."
_FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})([^`]*)")
_DELETE = re.compile(r"[*`]*DELETE:?[*`]*[ \t]+(\S.*)")
_DEFINITION = re.compile(r"^(?:export |pub |async |default )*(?:def|class|function|func|fn|struct) ", re.M)
_PATCH = re.compile(r"<{7} SEARCH|@@ .*@@|diff --git |--- .*\n\+\+\+ ")
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt")
_NOT_FILES = {"bash", "sh", "shell", "console", "text", "plaintext", "output", "json", "diff", "pycon"}
_MAX_FENCES = 2000


# The ways in which models name the file that a code block holds.


def as_path(line: str, expected: Sequence[str]) -> str | None:
    """The path, if the line is nothing but one and its decoration."""
    line = line.strip()
    if line in expected:
        return line
    if len(line) > _MAX_LABEL_CHARS:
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
    """Read the path after a fence: `python a.py`, `python:a.py`, `python title="a.py"` or `a.py`."""
    return as_path(re.sub(r"^[\w+#-]+(?::|\s+)(?:\w+=)?", "", info), expected)


def in_comment(line: str, expected: Sequence[str]) -> str | None:
    comment = _COMMENT.fullmatch(line) if len(line) < _MAX_LABEL_CHARS and not line.startswith("#!") else None
    path = as_path(comment[1], expected) if comment else None
    return path if path and (" " not in path or path in expected) else None


def in_sentence(line: str, expected: Sequence[str]) -> str | None:
    """The one file that a sentence such as "Here is the new `src/a.py`:" speaks of."""
    if len(line) > _MAX_LABEL_CHARS:
        return None
    quoted = re.findall(r"`([^`]+)`", line)
    words = [word.rstrip(".,") for word in line.split()]
    paths = {path for word in words + quoted if (path := as_path(word, expected)) in expected}
    paths |= {path for word in quoted if "/" in word and (path := as_path(word, expected))}
    return paths.pop() if len(paths) == 1 else None


@dataclass(frozen=True, kw_only=True)
class Block:
    content: str
    language: str
    path: str | None
    """The path, if the reply labels the block with it."""
    mentioned: str | None
    """A path that the sentence before the block mentions."""


@dataclass(frozen=True)
class _Fence:
    row: int
    indent: int
    mark: str
    info: str


def parse_files(text: str, *, expected: Sequence[str] = ()) -> dict[str, str]:
    """Map each file in a reply to its content. The result is empty only if the reply just deletes files."""
    found, deleted = parse(text, expected)
    files: dict[str, str] = {}
    for block in found:
        if block.path and files.setdefault(block.path, block.content) != block.content:
            raise ToolError(f"{block.path} is given twice, differently. Give each file once, whole.")
    only = expected[0] if len(expected) == 1 and expected[0] not in deleted else None
    loose = [block for block in found if not block.path]
    for path in dict.fromkeys(block.mentioned for block in loose):
        if path and path != only and path not in files:
            files |= _best_block(path, [block for block in loose if block.mentioned == path])
    if only and only not in files:
        # Beside named files, only a block that defines something can be one more.
        alone = not files and not deleted
        rest = [b for b in loose if b.mentioned == only or not b.mentioned]
        files |= _best_block(only, [b for b in rest if alone or b.mentioned or _DEFINITION.search(b.content)])
        files |= {} if found else _unfenced(only, text)
    if not files and not deleted:
        raise ToolError(f"{'No code block has a path' if found else 'The reply holds no file'}. {_HOW}")
    for path, content in files.items():
        if _PATCH.match(content) and not path.endswith((".diff", ".patch")):
            raise ToolError(f"The block for {path} is a patch. {_HOW}")
    return files


def parse(text: str, expected: Sequence[str] = ()) -> tuple[list[Block], list[str]]:
    """Every code block, and the paths to delete."""
    text = without_reasoning(text)
    lines = text.replace("\r\n", "\n").split("\n")
    fences = [
        _Fence(row, len(match[1]), match[2], match[3].strip())
        for row, line in enumerate(lines)
        if (match := _FENCE.fullmatch(line))
    ]
    if len(fences) > _MAX_FENCES:
        raise ToolError(f"The reply has more than {_MAX_FENCES} fences. Change fewer files at a time.")
    found, outside, row = [], [], 0
    for index, opening in enumerate(fences):
        if opening.row >= row:
            before = lines[row : opening.row]
            block, row = _block(lines, fences[index:], before, expected)
            found.append(block)
            outside += before
    orders = [match[1] for line in outside + lines[row:] if (match := _DELETE.fullmatch(line.strip()))]
    return found, [path for order in orders if (path := as_path(order, expected))]


def _block(
    lines: list[str], fences: list[_Fence], before: list[str], expected: Sequence[str]
) -> tuple[Block, int]:
    opening = fences[0]
    label = next((line for line in reversed(before) if line.strip()), "")
    path = in_info(opening.info, expected) or as_path(label, expected)
    start = opening.row + 1
    if not path and start < len(lines):
        first = lines[start].strip()
        path = first if first in expected else in_comment(first, expected)
        start += bool(path)
        start += bool(path) and start < len(lines) and not lines[start].strip()
    mentioned = None if path else in_sentence(label, expected)
    language = re.split(r"[\s:]", opening.info.lower())[0]
    likely = path or mentioned or (expected[0] if len(expected) == 1 else "")
    end = _closing(lines, fences, prose=likely.endswith(_PROSE_SUFFIXES) or language in ("md", "markdown"))
    if end is None:
        raise ToolError(
            f"The block{f' for {path}' if path else ''} is never closed, so nothing was applied. Send it "
            "again, whole. A file that holds fences needs a longer fence around it."
        )
    margin = re.compile(rf"^[ \t]{{0,{opening.indent}}}")
    body = lines[start:end]
    if all(not line[: opening.indent].strip() for line in body):
        body = [margin.sub("", line) for line in body]
    content = "".join(f"{line}\n" for line in body)
    return Block(content=content, language=language, path=path, mentioned=mentioned), end + 1


def _closing(lines: list[str], fences: list[_Fence], *, prose: bool) -> int | None:
    """Find the closing fence's row. Models nest fences of one length, so the inner ones are counted."""
    opening = fences[0]
    rivals = [f for f in fences[1:] if f.mark.startswith(opening.mark) and f.indent <= opening.indent + 1]
    inner = ""
    for index, fence in enumerate(rivals):
        if inner:
            inner = "" if not fence.info and fence.mark.startswith(inner) else inner
        elif fence.info or _opens_inner(lines, opening, rivals[index : index + 3], prose):
            inner = fence.mark
        else:
            return fence.row
    return None


def _opens_inner(lines: list[str], opening: _Fence, ahead: list[_Fence], prose: bool) -> bool:
    """Whether the bare fence `ahead[0]` starts a block inside the file, rather than ending the file."""
    if prose and ahead[1:] and len(ahead[0].mark) > len(opening.mark) and lines[ahead[0].row + 1].strip():
        return True
    if len(ahead) < 2 or ahead[1].info or len(opening.mark) > 3:
        return False
    this, following = ahead[0].row, ahead[1].row
    if not prose:
        quotes = [
            sum(line.count('"""') for line in lines[start:end]) % 2
            for start, end in ((opening.row, this), (this, following))
        ]
        return len(ahead) > 2 and quotes == [1, 0] and not as_path(lines[following - 1], ())
    if not lines[this + 1].strip():
        return False
    starts_a_file = len(ahead) > 2 and ahead[2].row > following + 1 and lines[following + 1].strip()
    return not (starts_a_file and following == this + 2 and as_path(lines[this + 1], ()))


def _best_block(path: str, found: list[Block]) -> dict[str, str]:
    """Pick the block that defines the most, as small models put examples and output around the file."""
    suffix = PurePosixPath(path).suffix.removeprefix(".")
    own = {suffix, *{"sh": ("bash", "shell"), "txt": ("text", "plaintext")}.get(suffix, ())}
    fits = [
        block
        for block in found
        if block.content.strip()
        and not block.content.startswith(">>>")
        and (block.language in own or block.language not in _NOT_FILES)
    ]
    if not fits:
        return {}
    testing = "test" in PurePosixPath(path).name

    def rank(block: Block) -> tuple[bool, bool, int]:
        tests = bool(re.search(r"^\s*def test|\bTestCase\b|^(?:test|it|describe)\(", block.content, re.M))
        defines = bool(_DEFINITION.search(block.content))
        return tests == testing and (defines or tests), defines, len(block.content)

    return {path: max(reversed(fits), key=rank).content}


def _unfenced(path: str, text: str) -> dict[str, str]:
    """Take the whole reply as the file, if it is nothing but Python."""
    is_code = path.endswith(".py") and _DEFINITION.search(text) and Python().parses(text)
    return {path: text.strip("\n") + "\n"} if is_code else {}
