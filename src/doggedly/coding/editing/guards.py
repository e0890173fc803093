"""What every edit is checked for: its path, its syntax, a partly read file, and masks of secrets."""

import json
import posixpath
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from xml.etree.ElementTree import ParseError

from doggedly.base import secrets
from doggedly.base.encoding import decode, is_binary
from doggedly.base.errors import ToolError
from doggedly.base.secrets import is_secret_file
from doggedly.base.text import one_line
from doggedly.ecosystems import language_of
from doggedly.ecosystems.common.tree import MAX_SOURCE
from doggedly.git.paths import belongs_to_git
from doggedly.git.repository import Repository

_MAX_PATH = 1000
_MAX_NAME = 255

# The programs that read these allow comments and trailing commas.
_LOOSE_JSON = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.eslintrc|\.?devcontainer|deno|turbo|\.vscode/[^/]*)\.json$"
)
_MAX_YAML = 500_000  # PyYAML reads about that many characters in a second

# Whoever keeps nearly all the lines that were not shown knows them from elsewhere, such as a command.
_MANY_LINES = 20
_LONG_FILE = 24_000  # more than one read shows


# Paths.


def inside(path: str, origin: str | None = None) -> str:
    """Normalise a model's path, refusing one outside the repository. The result is "" for the top folder."""
    shown = one_line(ascii(path))
    if len(path) > _MAX_PATH or re.search("[\x00-\x1f\x7f\ud800-\udfff]", path):
        raise ToolError(f"{shown} is not a usable path: it is too long or holds control characters.")
    if origin and f"{path}/".startswith(f"{origin.rstrip('/')}/"):
        path = path[len(origin.rstrip("/")) :].lstrip("/")
    path = posixpath.normpath(path)
    parts = re.split(r"[/\\]", path)
    if not parts[0] or parts[0] == "~" or ".." in parts:
        raise ToolError(f"{shown} is outside the repository. Give a path from its top, such as src/app.py.")
    if belongs_to_git(path):
        raise ToolError(f"{shown} belongs to git, and cannot be read or changed.")
    if any(len(part.encode()) > _MAX_NAME for part in parts):
        raise ToolError(f"{shown} has a name of more than {_MAX_NAME} bytes. Choose a shorter one.")
    return "" if path == "." else path


def open_to_models(path: str, origin: str | None = None) -> str:
    path = inside(path, origin)
    if is_secret_file(path):
        raise ToolError(f"{path} may hold secrets, so it cannot be read or changed.")
    return path


def check_new(paths: Iterable[str], existing: Collection[str]) -> None:
    """New files must not take the place of a folder or a link, nor lie below a file or a link."""
    taken = set(existing)
    for path in paths:
        if not path or any(other.startswith(f"{path}/") for other in taken):
            raise ToolError(f"{path or '.'} is a folder. Name a file.")
        if path in taken:
            raise ToolError(f"{path} is a link or a submodule. Change the file that it leads to.")
        parent = path
        while parent := posixpath.dirname(parent):
            if parent in taken:
                raise ToolError(f"{parent} is a file or a link, so nothing can be written below it.")
        taken.add(path)


def refuse_ignored(paths: Sequence[str]) -> None:
    if paths:
        raise ToolError(
            f"Not written: git ignores {one_line(', '.join(paths), 300)}, so it cannot be in the change. "
            "Choose another path or, if it belongs in the repository, first make an exception in .gitignore."
        )


# Syntax.


def stopped_parsing(path: str, old: bytes | None, new: bytes | None) -> str | None:
    """Describe the syntax error if `old` parses and `new` does not."""
    if old is None or new is None or old == new or max(len(old), len(new)) > MAX_SOURCE:
        return None
    if is_binary(old) or not (fault := _parse_error(path, decode(new))) or _parse_error(path, decode(old)):
        return None
    return f"{path} no longer parses as {fault}."


def _parse_error(path: str, text: str) -> str | None:
    """Return the name of the format that the text fails to parse as, with any detail from the parser."""
    if language := language_of(path):
        return None if language.parses(text) else language.name
    suffix = posixpath.splitext(path)[1][1:].lower()
    if suffix not in _FORMATS or _LOOSE_JSON.search(path):
        return None
    name, parse = _FORMATS[suffix]
    try:
        parse(text)
    except (ValueError, ParseError, RecursionError) as error:
        return f"{name} ({one_line(str(error), 200)})"
    return None


def _json_lines(text: str) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            json.loads(line.strip() or "null")
        except json.JSONDecodeError as error:
            raise ValueError(f"{error.msg}: line {number}") from None


def _yaml(text: str) -> None:
    """Check YAML's syntax. Nothing is built, so tags and aliases do nothing."""
    import yaml

    if len(text) > _MAX_YAML:
        return
    try:
        for _ in yaml.parse(text, yaml.SafeLoader):
            pass
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _xml(text: str) -> None:
    from defusedxml.ElementTree import fromstring

    fromstring(text)


_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    **dict.fromkeys(("json", "ipynb"), ("JSON", json.loads)),
    **dict.fromkeys(("jsonl", "ndjson"), ("JSON Lines", _json_lines)),
    **dict.fromkeys(("yaml", "yml"), ("YAML", _yaml)),
    **dict.fromkeys(("xml", "svg", "xsd", "csproj"), ("XML", _xml)),
    "toml": ("TOML", tomllib.loads),
}


# Rewrites of a file that the model has only partly read.


def unseen_loss(old: str, new: str, *, read: str, shown: Iterable[str]) -> int:
    """Count the unseen lines that a rewrite drops, if many. `read` is the file as first read."""
    hidden = _lines(read.split("\n")) - _lines(shown)
    lost = ((_lines(old.split("\n")) - _lines(new.split("\n"))) & hidden).total()
    return lost if lost >= _MANY_LINES or lost > hidden.total() / 2 else 0


def is_blind_cut(old: str, new: str) -> bool:
    """Tell whether a long file loses over half its text, for when what the model saw is not known."""
    return len(old) > _LONG_FILE and len(new) < len(old) / 2


def _lines(lines: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, map(str.strip, lines)))


# A model sees masks in place of the secrets in committed source. What it writes gets the values back.


async def unmasked(repository: Repository, commits: Sequence[str], previous: bytes | None, text: str) -> str:
    """Put each mask's value back into `text`, which is meant for a file that held `previous`.

    Only what ordinary files of these commits hold is put back, so that a secret from anywhere else cannot get
    into the change. Any other mask raises ToolError.
    """
    if secrets.MASK not in text:
        return text
    old = "" if previous is None or is_binary(previous) else decode(previous)
    text = _unmask_keys(repository, _unmask_lines(repository, text, old), [old])
    for commit in commits:
        if _new_masks(old, text):
            text = _unmask_keys(repository, text, await repository.suspect_lines(commit))
    if masks := _new_masks(old, text):
        raise ToolError(
            f"{min(masks)} stands for a secret that you are not shown, and cannot be written into a file. "
            "Have the code read the value from where it is kept, or make one up. To change a file that "
            "holds it, leave its line as it is, or edit around it."
        )
    return text


async def refuse_secrets(repository: Repository, commit: str, previous: bytes | None, text: str) -> None:
    """Raises ToolError if a command has put a secret into a file, and no ordinary file of `commit` has it."""
    old = (previous or b"").decode(errors="surrogateescape")
    for value in sorted(value for value in repository.secrets.known_in(text) if value not in old):
        hits = await repository.search(commit, re.escape(value.partition("\n")[0][:1000]))
        if all(secrets.is_secret_file(path) for path, _, _ in hits):
            raise ToolError("It would hold one of the user's secrets, which must stay out of the change.")


def _new_masks(old: str, text: str) -> set[str]:
    return {*secrets.MASKS.findall(text)} - {*secrets.MASKS.findall(old)}


def _unmask_lines(repository: Repository, text: str, old: str) -> str:
    """Restore the masked lines that are otherwise unchanged. A weak value's mask does not identify it."""
    originals = defaultdict(set)
    known = repository.secrets
    for mask in (known.mask, known.mask_output):  # the model may have read the file, or printed it
        for line, shown in zip(old.split("\n"), secrets.masked(mask(old)).split("\n"), strict=False):
            originals[shown.strip()].add(line.strip())

    def restored(line: str) -> str:
        found = originals[line.strip()] if secrets.MASK in line else ()
        return line.replace(line.strip(), min(found)) if len(found) == 1 else line

    return "\n".join(map(restored, text.split("\n")))


def _unmask_keys(repository: Repository, text: str, sources: Iterable[str]) -> str:
    values = {
        each for source in sources for each in secrets.find(source) | repository.secrets.known_in(source)
    }
    originals = {secrets.mask_of(value): value for value in values}
    originals.pop(secrets.WEAK_MASK, None)
    return secrets.MASKS.sub(lambda mask: originals.get(mask[0], mask[0]), text)
