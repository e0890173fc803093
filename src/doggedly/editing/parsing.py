"""What parsed before an edit parses after it."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from xml.etree.ElementTree import ParseError

from doggedly.core.document import decode, is_binary
from doggedly.core.text import one_line
from doggedly.languages import language_of
from doggedly.languages.syntax import MAX_SOURCE

# The programs that read these allow comments and trailing commas.
_LOOSE_JSON = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.eslintrc|\.?devcontainer|deno|turbo|\.vscode/[^/]*)\.json$"
)
_MAX_YAML = 500_000  # PyYAML reads about that many characters in a second


def stopped_parsing(path: str, old: bytes | None, new: bytes | None) -> str | None:
    """A sentence that says so, if `old` parses and `new` does not."""
    if old is None or new is None or old == new or max(len(old), len(new)) > MAX_SOURCE:
        return None
    if is_binary(old) or not (fault := _fault(path, decode(new))) or _fault(path, decode(old)):
        return None
    return f"{path} no longer parses as {fault}."


def _fault(path: str, text: str) -> str | None:
    """The file's format, with what is wrong where the parser tells."""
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
    """Only the syntax: nothing is built, so tags and aliases do nothing."""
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
