"""The environments that a call of tox runs, as far as the project's checks need them."""

import configparser
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from doggedly.base.text import Json
from doggedly.ecosystems.common.linter import TaskEnvironment
from doggedly.ecosystems.python.task_runners import filled, flat_words, lines_for

_RUNS_NOTHING = {"--notest", "--version", "-l", "-a", "list", "l", "config", "c", "devenv", "--showconfig"}


def environments(
    arguments: Sequence[str], variables: Mapping[str, str], read: Callable[[str], str]
) -> list[TaskEnvironment]:
    line = " ".join(arguments)
    if _RUNS_NOTHING & set(arguments) or re.search(r"(?:^| )(?:-c|--conf)\b", line):
        return []
    named = ",".join(re.findall(r"(?:^| )-[a-z]*?e[ =]?(\S+)", line)) or variables.get("TOXENV", "")
    try:
        listed, tables = _settings(read)
        narrowed = re.search(r"(?:^| )(?:-f|-m|--skip-env)\b", line) or "TOX_SKIP_ENV" in variables
        chosen = not named and (narrowed or tables.keys() & {"gh", "gh-actions"})
        advisory = "tox may leave its environment out" if chosen else ""
        return [
            _environment(name, tables.get("testenv", {}) | tables.get(f"testenv:{name}", {}), advisory)
            for name in re.findall(r"[\w.-]+", named or re.sub(r"[\w.-]*\{.*?\}[\w.-]*", "", listed))[:50]
        ]
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return []


def _settings(read: Callable[[str], str]) -> tuple[str, dict[str, Json]]:
    """Return the default environments, and the sections under the names that they have in tox.ini."""
    ini, toml, project = read("tox.ini"), read("tox.toml"), read("pyproject.toml")
    table = {} if ini else tomllib.loads(toml) or tomllib.loads(project).get("tool", {}).get("tox", {})
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(ini or table.get("legacy_tox_ini", ""))
    tables: dict[str, Json] = {name: dict(parser[name]) for name in parser.sections()}
    if not tables:
        tables = {f"testenv:{name}": each for name, each in table.get("env", {}).items()}
        tables |= {"tox": table, "testenv": table.get("env_run_base", {})}
        tables |= {"gh": {}} if "gh" in table else {}
    listed = tables.get("tox", {}).get("envlist") or tables.get("tox", {}).get("env_list", "")
    return listed if isinstance(listed, str) else ",".join(map(str, listed)), tables


def _environment(name: str, settings: Json, advisory: str) -> TaskEnvironment:
    def lines(value: Any) -> list[str]:
        if isinstance(value, str):
            return [filled(line) for line in lines_for(value, name)]
        return [shlex.join(map(filled, flat_words(v))) if isinstance(v, list) else str(v) for v in value]

    def is_on(key: str) -> bool:
        return str(settings.get(key)).lower() == "true"

    # A leading dash ignores the exit code. A placeholder that is left becomes an unknown variable.
    commands = [re.sub(r"^- *(.*)", r"\1 || true", line) for line in lines(settings.get("commands", ""))]
    return TaskEnvironment(
        commands=[re.sub(r"\{(?![^{}]*,)", "${", command) for command in commands],
        requirements=" ".join(re.sub(r"(?<!^-r) ", "", line) for line in lines(settings.get("deps", ""))),
        folder=filled(str(settings.get("changedir") or settings.get("change_dir", "."))),
        advisory="tox ignores its outcome" if is_on("ignore_outcome") else advisory,
        isolated=is_on("skip_install"),
    )
