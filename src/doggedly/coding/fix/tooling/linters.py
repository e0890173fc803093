"""Which formatters and linters a project uses, by its settings, and how their findings are read."""

import json
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple, TypedDict

PRE_COMMIT = ".pre-commit-config.yaml"
MANIFESTS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml", PRE_COMMIT)

_PYTHON = [".py", ".pyi"]
_SCRIPTS = [".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"]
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


class _Known(NamedTuple):
    linter: Linter
    files: str
    """Patterns of the files that set it up."""
    section: str
    """What a manifest says of it."""
    hooks: str


def _known(name: str, command: str, suffixes: list[str], *signs: str, formats: bool = False) -> _Known:
    return _Known(Linter(name=name, command=command, suffixes=suffixes, formats=formats), *signs)


_RUFF = ("ruff.toml .ruff.toml", r"^\[tool\.ruff")
_KNOWN = [
    _known(
        "isort",
        "isort -q --filter-files",
        _PYTHON,
        ".isort.cfg",
        r"^\[(?:tool[.:])?isort",
        "isort",
        formats=True,
    ),
    _known("black", "black -q", _PYTHON, "", r"^\[tool\.black", "black", formats=True),
    _known(
        "ruff format",
        "ruff format -q --no-cache --force-exclude",
        _PYTHON,
        *_RUFF,
        "ruff-format",
        formats=True,
    ),
    _known(
        "ruff",
        "ruff check -q --no-cache --no-fix --force-exclude --output-format concise",
        _PYTHON,
        *_RUFF,
        "ruff ruff-check",
    ),
    _known("flake8", "flake8 --format default", [".py"], ".flake8", r"^\[flake8\]", "flake8"),
    _known(
        "prettier",
        "prettier --write --ignore-unknown",
        [*_SCRIPTS, ".json", ".css", ".md", ".yaml", ".yml", ".vue"],
        ".prettierrc* prettier.config.*",
        r'"prettier"\s*:',
        "prettier",
        formats=True,
    ),
    _known(
        "eslint", "eslint --format json", _SCRIPTS, ".eslintrc* eslint.config.*", r'"eslintConfig"', "eslint"
    ),
    _known("gofmt", "gofmt -w", [".go"], "go.mod", "", "go-fmt gofmt", formats=True),
    _known("rustfmt", "rustfmt --edition {edition}", [".rs"], "Cargo.toml", "", "fmt rustfmt", formats=True),
]


def configured(names: list[str], manifests: Mapping[str, str]) -> tuple[list[Linter], list[str]]:
    """Those that are set up, and the pre-commit hooks that are none of them. `names` are a folder's files."""
    hooks, found = _hooks(manifests.get(PRE_COMMIT, "")), []
    settings = "\n".join(text for name, text in manifests.items() if name != PRE_COMMIT)
    edition = re.search(r'(?m)^edition\s*=\s*"(\d{4})"', manifests.get("Cargo.toml", ""))
    for linter, files, section, ids in _KNOWN:
        by_file = any(fnmatchcase(name, pattern) for name in names for pattern in files.split())
        if by_file or (section and re.search(section, settings, re.MULTILINE)) or {*ids.split()} & {*hooks}:
            found.append(
                linter | {"command": linter["command"].format(edition=edition[1] if edition else 2021)}
            )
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
    """Of ESLint's JSON, or of lines such as `a.py:3:1: F401 …`. Only those in `paths` count."""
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
