"""Settings from flags, variables, the repository's file and the user's, strongest first."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from doggedly.base.errors import DoggedlyError
from doggedly.base.home import parse_settings, read_settings, user_file
from doggedly.base.settings import CANDIDATE_ROLES, ROLES, Settings
from doggedly.base.text import Json
from doggedly.base.validation import parse, unknown

FILE = "doggedly.toml"
INPUTS = (
    *("test", "check", "setup", "readable", "variables", "service"),
    *("attempts", "candidates", "jobs", "ask_after"),
)
"""The inputs of the built-in agents that may be set like settings."""
_LIMITS = ("max_calls", "max_tokens", "max_cost", "max_time")
_KEYS = (*Settings.model_fields, "db")
_TABLES = ("role_models", "role_efforts", "role_profiles", "endpoints", "prices")
_HARMLESS_KEYS = (
    *("attempts", "candidates", "jobs", "ask_after", "edit_format", "profile", "role_profiles"),
    *("mutants", "mutation_time", "coverage", "lint", "test_jobs"),
)


@dataclass(frozen=True, kw_only=True)
class Resolved:
    settings: Settings
    options: Json
    notices: list[str]


class RepositoryFile(NamedTuple):
    """A repository's settings, from elsewhere than its checkout."""

    name: str
    data: bytes


def resolve(configurable: Sequence[str], given: Json, repository: Path | RepositoryFile | None) -> Resolved:
    """Merge the settings from every source. `configurable` are the agent's inputs that count as settings."""
    keys = (*_KEYS, *configurable)
    file, _ = _checked(read_settings(user_file()), str(user_file()), keys)
    variables = _variables(keys)
    _settings(variables, "A DOGGEDLY_ variable")
    own = _settings(merge(file, variables, given), "Settings")
    accepted, notices = _from_repository(repository, own, keys) if repository else ({}, [])
    values = merge(file, accepted, variables, given)
    options = {key: values[key] for key in configurable if key in values}
    return Resolved(settings=_settings(values, "Settings"), options=options, notices=notices)


def settings(given: Json) -> Settings:
    """Resolve the settings for a command that is not a run of any agent."""
    return resolve((), given, None).settings


def replace(stored: Json, given: Json) -> Settings:
    """Update a run's stored settings. Permission to send a key does not pass to a new endpoint."""
    moved = any(key in given and given[key] != stored.get(key) for key in ("base_url", "endpoints"))
    return _settings(merge(stored, {"send_key": False} if moved else {}, given), "Settings")


def merge(*layers: Json) -> Json:
    merged: Json = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
    return merged


def check_keys(given: Json) -> None:
    for key in given.keys() - Settings.model_fields.keys():
        raise DoggedlyError(unknown("setting", key, list(Settings.model_fields)))


def _checked(file: Json, path: str, keys: Sequence[str]) -> tuple[Json, Settings]:
    if others := file.keys() - keys:
        # One file serves every agent.
        known = [*keys, *INPUTS]
        for key in others - set(known):
            raise DoggedlyError(f"{path}: {unknown('setting', key, list(dict.fromkeys(known)))}")
    return file, _settings(file, path)


def _settings(values: Json, what: str) -> Settings:
    parsed = parse(Settings, {key: values[key] for key in values if key in Settings.model_fields}, what)
    for role in {*parsed.role_models, *parsed.role_efforts, *parsed.role_profiles} - {
        *ROLES,
        *CANDIDATE_ROLES,
    }:
        raise DoggedlyError(f"{what}: {unknown('role', role, list(ROLES))}")
    return parsed


def _variables(keys: Sequence[str]) -> Json:
    values: Json = {}
    for key in keys:
        name = f"DOGGEDLY_{key.upper()}"
        if text := os.environ.get(name):
            try:
                values[key] = json.loads(text) if key in _TABLES else text
            except ValueError:
                raise DoggedlyError(f'{name} must be a JSON object, such as {{"name": "value"}}.') from None
    return values


def _from_repository(
    source: Path | RepositoryFile, own: Settings, keys: Sequence[str]
) -> tuple[Json, list[str]]:
    if isinstance(source, Path):
        top = next((place for place in (source, *source.parents) if (place / ".git").exists()), source)
        path, values = str(top / FILE), read_settings(top / FILE)
    else:
        path, values = source.name, parse_settings(source.data, source.name)
    file, theirs = _checked(values, path, keys)
    accepted = {key: value for key, value in file.items() if _is_harmless(key, theirs, own)}
    notices = [
        f"Ignored `{key}` in {path}: a repository may not choose this. Give it as a flag or in {user_file()}."
        for key in file
        if key not in accepted
    ]
    return accepted, notices


def _is_harmless(key: str, theirs: Settings, own: Settings) -> bool:
    """Tell whether a repository's value leaves the endpoint, the sandbox and the user's budget alone."""
    if key in _LIMITS:
        limit: Any = getattr(own, key)
        return limit is None or getattr(theirs, key) <= limit
    if key == "model":
        return _same_endpoint(theirs.model, own.model, own)
    if key == "role_models":
        return all(
            _same_endpoint(name, own.model_for(role), own) for role, name in theirs.role_models.items()
        )
    if key in ("test", "check", "service"):
        return own.sandbox != "none"
    return key in _HARMLESS_KEYS


def _same_endpoint(name: str | None, own_name: str | None, own: Settings) -> bool:
    provider = (name or "").partition(":")[0]
    if provider in ("local", "replay"):
        return False
    return provider == own_name.partition(":")[0] if own_name else bool(own.base_url)
