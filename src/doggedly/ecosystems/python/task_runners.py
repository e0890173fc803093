"""Running what tox, nox or `uv run` would run. They would first install packages, which needs the network."""

import configparser
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from doggedly.base.errors import Broken
from doggedly.base.secrets import is_secret_variable
from doggedly.ecosystems.common.provision import Provision
from doggedly.ecosystems.python import environment
from doggedly.ecosystems.python.environment import PYTEST
from doggedly.ecosystems.python.language import Python

_LAUNCHER = re.compile(
    r"(?<![\w/-])(?:uv|poetry|pdm|pipenv|hatch|rye) run"
    r"(?: +(?:--(?:extra|group|with|python|package) +\S+|--?[\w=.-]*))* +(?=py)"
)
_CALL = re.compile(
    r"(?:uvx? (?:run )?|poetry run |python3? -m )?(tox|nox)(?: r| run)?(?: -[rRq])*"
    r"(?: (?:-e|-s|--session)[ =]?([\w.-]+))?(?: -[rRq])*"
)
_RUNS_TESTS = re.compile(r"\b(?:py\.?test|unittest|run_?tests\.py)\b|(?:manage\.py|django(?:-admin)?) test\b")
_PLACEHOLDERS = {
    r"\{posargs(?::([^{}]*))?\}": r"\1",
    r"\{env:\w+:([^{}]*)\}": r"\1",
    r"\{env_?python\}": "python",
    r"\{env_?bin_?dir\}/|\{tty:[^{}]*\}": "",
    r"\{(?:toxinidir|tox_root)\}": ".",
    r"\{/\}": "/",
}
# Reports that nobody would read. All but the last kind take a value.
_REPORTING = re.compile(
    r"(--(?:cov(?:-report|-config|-context|-fail-under)?|junit-?xml|basetemp))|--(?:no-)?cov.*"
)


class Task(NamedTuple):
    command: str
    variables: dict[str, str]


def bypass(provision: Provision) -> None:
    """A launcher such as `uv run` is dropped, as the environment is read-only and already on PATH."""
    command = _without_task_runner(provision.command, provision) if provision.on_host else provision.command
    provision.command = _LAUNCHER.sub("", command)


def _without_task_runner(command: str, provision: Provision) -> str:
    """A call of tox or nox becomes the command that it would run, in the environment that it has made.

    So does our own choice of pytest, if the project's environment is one of theirs.
    """
    if call := _CALL.fullmatch(" ".join(command.split())):
        tool, name = call.groups("")
        provision.python = environment.made_by(provision, tool, name)
        if provision.python is None:
            install = f"tox -e {name or 'py'} --notest" if tool == "tox" else f"{command} --install-only"
            raise Broken(
                f"{tool} has made no such environment here, and tests have no network. "
                f"Run `{install}` once, or start again with --setup '{install}'."
            )
    is_default = command == PYTEST and provision.lender
    prefix = provision.python or (environment.project_environment(provision) if is_default else None)
    if prefix is None or prefix.parent.name not in (".tox", ".nox"):
        return command
    tool = prefix.parent.name[1:]
    found = task(tool, prefix.name, provision.texts)
    provision.python = prefix
    variables = found.variables if found else {}
    provision.variables |= {n: value for n, value in variables.items() if not is_secret_variable(n, value)}
    how = "as {}'s settings say" if found else "with pytest, since {}'s settings name no plain command"
    note = f"Tests run in .{tool}/{prefix.name}, {how.format(tool)}. No other of its environments is tried."
    provision.notes.append(note)
    return found.command if found else PYTEST


def task(tool: str, name: str, files: Mapping[str, str]) -> Task | None:
    """Find the first command that runs tests, unless the settings would have to be run to read it."""
    try:
        found = _nox(files.get("noxfile.py", ""), name) if tool == "nox" else _tox(files, name)
        for words, variables in found:
            if _RUNS_TESTS.search(" ".join(words)) and (command := _plain(words)):
                return Task(command, variables)
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        pass
    return None


def _tox(files: Mapping[str, str], name: str) -> Iterator[tuple[list[str], dict[str, str]]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(files.get("tox.ini", ""))
    settings = {k: v for s in ("testenv", f"testenv:{name}") if s in parser for k, v in parser[s].items()}
    lines = lines_for(settings.get("setenv") or settings.get("set_env", ""), name)
    variables = _variables(dict(line.partition("=")[::2] for line in lines))
    for line in lines_for(settings.get("commands", ""), name):
        yield shlex.split(filled(line)), variables
    table = tomllib.loads(files.get("tox.toml", ""))
    table = table or tomllib.loads(files.get("pyproject.toml", "")).get("tool", {}).get("tox", {})
    if "legacy_tox_ini" in table:
        yield from _tox({"tox.ini": table["legacy_tox_ini"]}, name)
    chosen = table.get("env_run_base", {}) | table.get("env", {}).get(name, {})
    for command in chosen.get("commands", []):
        yield [filled(word) for word in flat_words(command)], _variables(chosen.get("set_env", {}))


def lines_for(text: str, name: str) -> Iterator[str]:
    """Yield the lines of a setting, without those whose `factor:` is for other environments."""
    factors = set(name.split("-"))
    for line in filter(None, map(str.strip, re.sub(r"\\\n", " ", text).splitlines())):
        condition = re.match(r"([\w!,.-]+): +", line)
        options = [option.split("-") for option in condition[1].split(",")] if condition else [[]]
        if any(all((f.lstrip("!") in factors) != f.startswith("!") for f in option) for option in options):
            yield line[condition.end() :] if condition else line


def flat_words(words: list[Any]) -> Iterator[str]:
    """Yield the words of a command in tox's TOML form, with the default for each replacement."""
    for word in words:
        if isinstance(word, dict):
            default = word.get("default", [])
            yield from flat_words(default if isinstance(default, list) else [default])
        else:
            yield str(word)


def _variables(given: Any) -> dict[str, str]:
    pairs = given.items() if isinstance(given, dict) else []
    values = {name.strip(): filled(value.strip()) for name, value in pairs if isinstance(value, str)}
    wanted = re.compile(r"(?!COVERAGE|PIP_|PATH$|PYTHONPATH$)[A-Za-z_]\w*", re.ASCII)
    return {name: value for name, value in values.items() if wanted.fullmatch(name) and "{" not in value}


def filled(text: str) -> str:
    """Replace those of tox's placeholders whose value is known."""
    for pattern, value in [*_PLACEHOLDERS.items()] * 2:  # they nest
        text = re.sub(pattern, value, text)
    return text


def _nox(source: str, name: str) -> Iterator[tuple[list[str], dict[str, str]]]:
    for callee, given in Python().calls(source, name.partition("-")[0]):
        if callee.endswith(".run"):
            yield (
                ["{}" if value is None else str(value) for code, value in given if "posargs" not in code],
                {},
            )


def _plain(words: list[str]) -> str | None:
    """Drop the options for coverage and reports. Return None if a placeholder is left."""
    if "coverage" in words[:3] and "run" in words:
        rest = words[words.index("run") + 1 :]
        starts = (at for at, word in enumerate(rest) if word == "-m" or word.endswith(".py"))
        words = ["python", *rest[next(starts, 0) :]]
    kept, takes_value = [], False
    for word in filter(None, words):
        reporting = _REPORTING.fullmatch(word.partition("=")[0])
        if not reporting and not (takes_value and not word.startswith("-")):
            kept.append(word)
        takes_value = bool(reporting and reporting[1]) and "=" not in word
    if kept[0] in ("pytest", "py.test"):
        kept[:1] = ["python", "-m", "pytest"]
    return None if any("{" in word for word in kept) else shlex.join(kept)
