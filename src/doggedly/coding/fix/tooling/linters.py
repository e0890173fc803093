"""Which formatters and linters a project uses, by its settings, and how their findings are read."""

import json
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple, TypedDict

from doggedly.ecosystems import ECOSYSTEMS

PRE_COMMIT = ".pre-commit-config.yaml"
MANIFESTS = (*(name for each in ECOSYSTEMS for name in each.linter_manifests), PRE_COMMIT)

_KNOWN = [tool for each in ECOSYSTEMS for tool in each.linters]
_FINDING = re.compile(r"^(?:\./)?(\S[^:\n]*):(\d+):\d+:? (.+)$", re.MULTILINE)


class Linter(TypedDict):
    name: str
    command: str
    """The files are added to it."""
    suffixes: list[str]
    formats: bool


class Finding(NamedTuple):
    path: str
    line: int
    message: str


def configured(names: list[str], manifests: Mapping[str, str]) -> tuple[list[Linter], list[str]]:
    """List the linters that a folder with these files sets up, and its other pre-commit hooks."""
    hooks, found = _hooks(manifests.get(PRE_COMMIT, "")), []
    settings = "\n".join(text for name, text in manifests.items() if name != PRE_COMMIT)
    for name, command, suffixes, files, section, ids, formats, (manifest, pattern, default) in _KNOWN:
        by_file = any(fnmatchcase(file, glob) for file in names for glob in files.split())
        if by_file or (section and re.search(section, settings, re.MULTILINE)) or {*ids.split()} & {*hooks}:
            command = command.format(*re.findall(pattern, manifests.get(manifest, "")), default)
            found.append(Linter(name=name, command=command, suffixes=[*suffixes], formats=formats))
    if any(linter["name"] == "black" for linter in found):
        found = [linter for linter in found if linter["name"] != "ruff format" or "ruff-format" in hooks]
    known = {name for each in _KNOWN for name in each.hooks.split()}
    return found, [hook for hook in hooks if hook not in known]


def _hooks(text: str) -> list[str]:
    if not text:
        return []

    import yaml

    with suppress(yaml.YAMLError, TypeError, KeyError, RecursionError):
        return [str(hook["id"]) for repo in yaml.safe_load(text)["repos"] for hook in repo["hooks"]][:200]
    return []


def findings(output: str, paths: list[str]) -> list[Finding]:
    """Read ESLint's JSON, or lines such as `a.py:3:1: F401 …`. Only those in `paths` count."""
    found = [Finding(path, int(line), message) for path, line, message in _FINDING.findall(output)]
    with suppress(ValueError, TypeError, KeyError):
        found = [
            Finding(file["filePath"], each.get("line", 1), f"{each['message']} ({each['ruleId']})")
            for file in json.JSONDecoder().raw_decode(output, output.index("[{"))[0]
            for each in file["messages"]
            if each["severity"] == 2
        ]
    named = {posixpath.normpath(path): path for path in paths}
    return [
        each._replace(path=path)
        for each in found
        for short, path in named.items()
        if each.path == short or each.path.endswith(f"/{short}") or short.endswith(f"/{each.path}")
    ]
