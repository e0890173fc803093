"""Collecting what a suite's commands may see of the host."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doggedly.core.errors import DoggedlyError
from doggedly.core.ports.sandbox import Environment

_SYSTEM = ("/usr", "/bin", "/lib")
_SECRET_NAME = re.compile(
    r"SECRET|PASSW|CREDENTIAL|APIKEY|(?:TOKEN|(?:^|_)(?:KEYS?|PASS|PAT|AUTH))(?:_|$)", re.I
)
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:[^/@\s]+@")


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value))


def peek(path: Path) -> str:
    """The start of a small settings file, or ""."""
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(1 << 16)
    except OSError:
        return ""


@dataclass(kw_only=True)
class Provision:
    checkout: Path | None
    origin: Path | None
    """Where trees are mounted: the checkout, or the folder in which a set-up command ran."""
    tracked: Collection[str]
    readable: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    inherit: list[str] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    """The user's variables, which are stronger than ours."""
    watched: list[Path] = field(default_factory=list)
    """Files and folders that change when something is installed."""

    @property
    def tops(self) -> list[Path]:
        """The folders that hold a copy of the repository."""
        return list(dict.fromkeys(filter(None, [self.origin, self.checkout])))

    def share(self, path: Path) -> None:
        system = any(path.is_relative_to(top) for top in _SYSTEM)
        if path.exists() and not system and not self._too_wide(path):
            self.readable.append(str(path))

    def share_installation(self, prefix: Path) -> None:
        """A prefix such as ~/.local also holds other programs' data."""
        if self._too_wide(prefix) or prefix == Path.home() / ".local":
            self.share(prefix / "bin")
            self.share(prefix / "lib")
            self.share(prefix / "pyvenv.cfg")
        else:
            self.share(prefix)

    def share_untracked(self, path: Path) -> bool:
        """Something in the checkout that the commit lacks. No committed link may lead to it."""
        name = next((path.relative_to(top) for top in self.tops if path.is_relative_to(top)), None)
        if name is None or not path.exists():
            return False
        if any(str(part) in self.tracked for part in (name, *name.parents)):
            return False
        if path.is_dir() and any(file.startswith(f"{name}/") for file in self.tracked):
            return False
        self.share(path)
        self.watched.append(path)
        return True

    def add_users(self, readable: Sequence[str], variables: Sequence[str]) -> None:
        for given in readable:
            path = Path(os.path.abspath((self.origin or Path.cwd()) / os.path.expanduser(given)))
            if not os.path.exists(path):
                raise DoggedlyError(f"The read-only path {given} does not exist. Correct it or leave it out.")
            if self._too_wide(path):
                raise DoggedlyError(
                    f"The read-only path {given} holds your whole home folder or checkout. "
                    "Name only the folder that the tests need."
                )
            self.readable.append(str(path))
            self.watched.append(path)
        for variable in variables:
            self._add_variable(variable)

    def environment(self) -> Environment:
        variables = {**self.variables, **self.given}
        if "PYTHONPATH" in self.given and self.variables.get("PYTHONPATH"):
            variables["PYTHONPATH"] += ":" + self.variables["PYTHONPATH"]
        environment = Environment(
            readable=list(dict.fromkeys(self.readable)),
            path=list(dict.fromkeys(self.path)),
            variables={name: value for name, value in variables.items() if name not in self.inherit},
            inherit=self.inherit,
        )
        if self.origin:
            environment["origin"] = str(self.origin)
        return environment

    def state(self) -> list[object]:
        """For the fingerprint. Not even a digest of a secret is kept: a weak one could be guessed from it."""
        values = [(name, os.environ.get(name, "")) for name in self.inherit]
        times = [(str(path), path.stat().st_mtime_ns) for path in self.watched if path.exists()]
        return [times, [pair for pair in values if not _is_secret(*pair)]]

    def _add_variable(self, variable: str) -> None:
        name, has_value, value = variable.partition("=")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
            raise DoggedlyError(
                f"{name!r} is not a usable variable. Write NAME=value, or NAME to pass on yours."
            )
        if not has_value:
            self.inherit.append(name)
        elif _is_secret(name, value):
            raise DoggedlyError(
                f"{name} looks like a secret, and a value given as {name}=... is stored with the run. "
                f"Export it in your shell and give plain {name} instead."
            )
        else:
            self.given[name] = value

    def _too_wide(self, path: Path) -> bool:
        tops = [Path.home(), *self.tops]
        return any(top.resolve().is_relative_to(path.resolve()) for top in tops)
