"""Files that hold test settings among other things, compared by what those settings mean."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from doggedly.ecosystems.javascript.language import TypeScript
from doggedly.ecosystems.python.syntax import parse_python, shape
from doggedly.testrun import makefiles, scripts, shell

Settings = dict[str, Any]

CHECKERS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "flake8": (".flake8",),
    "pylint": ("pylintrc", ".pylintrc"),
    "black": (),
    "isort": (".isort.cfg",),
    "coverage": (".coveragerc",),
    "eslint": (".eslintrc*", "eslint.config.*", ".eslintignore"),
    "prettier": (".prettierrc*", "prettier.config.*", ".prettierignore"),
    "biome": ("biome.json*",),
    "tsc": ("tsconfig*.json",),
    "clippy": ("clippy.toml", ".clippy.toml"),
    "golangci": (".golangci.*",),
    "pre-commit": (".pre-commit-config.yaml",),
    "nox": ("noxfile.py",),
    "task": ("Taskfile.y*ml",),
}
"""Programs whose own files and sections are protected when the command runs them."""

_PYPROJECT = ("tool.pytest.*", "*.pytest11.*", "tool.pytest_env.*", "tool.doggedly.*")
_TASK_TABLES = ("tool.poe.tasks.", "tool.pdm.scripts.", "tool.taskipy.tasks.", "tool.hatch.envs.")
_CARGO = (
    *("test.*", "package.autotests", "package.autolib", "profile.test.*", "lib.path"),
    *(f"{table}.{key}" for table in ("lib", "bin.*") for key in ("test", "doctest", "harness")),
    *("profile.dev.debug-assertions", "profile.dev.overflow-checks", "workspace.default-members"),
    "workspace.exclude",
)
_SETUP_KEYS = ("pytest11", "test_suite", "test_loader", "test_runner")
_PACKAGE_KEYS = ("jest", "vitest", "mocha", "ava", "tap", "jasmine", "babel", "nyc", "c8", "jest-junit")
_JS_RUNNER = re.compile(r"@?(?:jest|vitest|mocha|ava|tap|tape|jasmine|chai|expect|assert)(?:[-/].*)?")
_TOX_DEPENDENCIES = re.compile(r".*\.(?:deps|extras|dependency_groups|description|env_?list|base_?python)")


def active_checkers(command: str) -> list[str]:
    return [name for name in CHECKERS if shell.mentions(command.replace("--cov", "coverage "), name)]


def differences(name: str, old: str | None, new: str | None, command: str) -> list[str] | None:
    """The test settings that differ, or None if a file of this name holds none."""
    if name in ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile") or name.endswith(".mk"):
        return makefiles.differences(old or "", new or "", command)
    read = next((read for pattern, read in _READERS.items() if fnmatchcase(name, pattern)), None)
    if read is None:
        return None
    try:
        before = read(old, command) if old else {}
    except (ValueError, configparser.Error, RecursionError):
        before = {}
    try:
        after = read(new, command) if new else {}
    except (ValueError, configparser.Error, RecursionError):
        return ["syntax, which is no longer valid"]
    return [
        f"`{key.lstrip('+')}`"
        for key in sorted(before.keys() | after.keys())
        # A key that starts with "+" may be added, but not changed or removed.
        if before.get(key) != after.get(key) and not (key.startswith("+") and key not in before)
    ]


def _reached_scripts(text: str, command: str) -> dict[str, str]:
    return scripts.reached_scripts(scripts.package_scripts(text), shell.package_scripts(command))


def _table(value: Any) -> Settings:
    return value if isinstance(value, dict) else {}


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {item.get("name", index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        yield key[:-1], value
    elif not value:
        yield key, {}  # an empty [tool.pytest.ini_options] still decides which file pytest reads
    else:
        for name, child in value.items():
            yield from _leaves(child, f"{key}{name}.")


def _matching(settings: Settings, patterns: tuple[str, ...]) -> Settings:
    return {key: value for key, value in settings.items() if any(fnmatchcase(key, p) for p in patterns)}


def _tox(settings: Settings, command: str) -> Settings:
    if not shell.mentions(command, "tox"):
        return {}
    found = _matching(settings, ("testenv*", "tox*", "tool.tox.*", "env*"))
    return {key: value for key, value in found.items() if not _TOX_DEPENDENCIES.fullmatch(key)}


def _pyproject(text: str, command: str) -> Settings:
    settings = dict(_leaves(tomllib.loads(text)))
    tasks = [f"{table}*" for table in _TASK_TABLES if shell.mentions(command, table.split(".")[1][:4])]
    checkers = [f"tool.{name}.*" for name in active_checkers(command)]
    found = _matching(settings, (*_PYPROJECT, *tasks, *checkers)) | _tox(settings, command)
    return {key: value for key, value in found.items() if not key.endswith("dependencies")}


def _tox_toml(text: str, command: str) -> Settings:
    return _tox(dict(_leaves(tomllib.loads(text))), command)


def _ini(text: str, command: str) -> Settings:
    parser = configparser.RawConfigParser(strict=False, allow_no_value=True, default_section="\0")
    try:
        parser.read_string(text)
    except AttributeError as error:  # configparser's own, for a continued line under a bare key
        raise ValueError from error
    settings = {f"{section}.": [""] for section in parser.sections() if section.endswith("pytest")}
    for section in parser.sections():
        settings |= {f"{section}.{key}": (value or "").split() for key, value in parser.items(section)}
    own = ("pytest.*", "tool:pytest.*", "*.pytest11", "nosetests.*", "unittest.*", "aliases.test")
    checkers = [pattern for name in active_checkers(command) for pattern in (f"{name}*", f"tool:{name}*")]
    return _matching(settings, (*own, *checkers)) | _tox(settings, command)


def _cargo(text: str, command: str) -> Settings:
    settings = dict(_leaves(tomllib.loads(text)))
    lints = ("lints.*", "workspace.lints.*") if "clippy" in active_checkers(command) else ()
    members = settings.get("workspace.members")
    listed = {f"+workspace.members: {name}": True for name in members} if isinstance(members, list) else {}
    found = _matching(settings, (*_CARGO, *lints)) | listed
    return {f"+{key}" if key == "lib.path" else key: value for key, value in found.items()}


def _package(text: str, command: str) -> Settings:
    package = _table(json.loads(text))
    keys = [*_PACKAGE_KEYS, *(f"{name}{end}" for name in active_checkers(command) for end in ("", "Config"))]
    settings = {key: package[key] for key in keys if key in package}
    for name, script in _reached_scripts(text, "npm test").items():
        settings[f"+scripts.{name}"] = script.split()
    for name, script in _reached_scripts(text, command).items():
        settings.pop(f"+scripts.{name}", None)
        settings[f"scripts.{name}"] = script.split()
    for table in ("dependencies", "devDependencies", "overrides", "resolutions"):
        for name, version in _table(package.get(table)).items():
            if _JS_RUNNER.fullmatch(name) and re.match(r"file:|link:|npm:|\.{0,2}/", str(version)):
                settings[f"{table}.{name}"] = version
    if isinstance(package.get("workspaces"), list):
        settings |= {f"+workspaces: {name}": True for name in package["workspaces"]}
    return settings


def _vite(text: str, command: str) -> Settings:
    typescript = TypeScript()
    if not typescript.parses(text):
        return {"text, which could not be parsed": text}
    found: Settings = {}
    for key, value in typescript.properties(text, ("test", "alias")):
        name = key if shell.mentions(command, "vitest") or key == "test" else f"+{key}"
        found[name] = found.get(name, "") + value
    return found


def _setup(text: str, command: str) -> Settings:
    pairs: list[tuple[object, ast.AST]] = []
    for node in ast.walk(parse_python(text) or ast.Pass()):
        if isinstance(node, ast.keyword):
            pairs.append((node.arg, node.value))
        elif isinstance(node, ast.Dict):
            pairs += zip((getattr(key, "value", None) for key in node.keys), node.values, strict=True)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "[pytest11]" in node.value:
            pairs.append(("pytest11", node))
    return {str(key): shape(value) for key, value in pairs if key in _SETUP_KEYS}


def _lines(pattern: str) -> Callable[[str, str], Settings]:
    def read(text: str, command: str) -> Settings:
        return {" ".join(found.split()): True for found in re.findall(pattern, text, re.MULTILINE)}

    return read


_READERS: dict[str, Callable[[str, str], Settings]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _ini,
    "tox.ini": _ini,
    "tox.toml": _tox_toml,
    "entry_points.txt": _lines(r"^\[pytest11\][^\[]*"),
    "setup.py": _setup,
    "Cargo.toml": _cargo,
    "package.json": _package,
    "vite.config.*": _vite,
    ".npmrc": _lines(r"^[ \t]*(?:script[-_]shell|node[-_]options|ignore[-_]scripts|if[-_]present)\b.*"),
    "go.mod": _lines(r"^.*(?:testify|go-cmp|gomega|ginkgo|gotest\.tools).*=>.*|^ignore\b.*"),
    "go.work": _lines(r"^.*(?:testify|go-cmp|gomega|ginkgo|gotest\.tools).*=>.*"),
    "pom.xml": _lines(r"<(?:skipTests|maven\.test\.\w+|testFailureIgnore|excludes?|groups)>[^<]*"),
}
