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
    r"SECRET|PASSW|CREDENTIAL|APIKEY|(?:^|_)(?:\w*TOKEN|KEY|PASS|PAT|AUTH)S?(?:_|$)", re.I
)
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:[^/@\s]+@")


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
    origin: Path | None
    tracked: Collection[str]
    readable: list[str] = field(default_factory=list)
    path: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    inherit: list[str] = field(default_factory=list)
    watched: list[Path] = field(default_factory=list)
    """Files and folders that change when something is installed."""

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
        if self.origin is None or not path.exists():
            return False
        name = path.relative_to(self.origin)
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
        environment = Environment(
            readable=list(dict.fromkeys(self.readable)),
            path=list(dict.fromkeys(self.path)),
            variables={name: value for name, value in self.variables.items() if name not in self.inherit},
            inherit=self.inherit,
        )
        if self.origin:
            environment["origin"] = str(self.origin)
        return environment

    def installed(self) -> list[tuple[str, int]]:
        """Installing, removing or upgrading a package changes the folder that holds it."""
        return [(str(path), path.stat().st_mtime_ns) for path in self.watched if path.exists()]

    def _add_variable(self, variable: str) -> None:
        name, has_value, value = variable.partition("=")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
            raise DoggedlyError(
                f"{name!r} is not a usable variable. Write NAME=value, or NAME to pass on yours."
            )
        if not has_value:
            self.inherit.append(name)
        elif _SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value):
            raise DoggedlyError(
                f"{name} looks like a secret, and a value given as {name}=... is stored with the run. "
                f"Export it in your shell and give plain {name} instead."
            )
        elif name == "PYTHONPATH" and self.variables.get(name):
            self.variables[name] = f"{value}:{self.variables[name]}"
        else:
            self.variables[name] = value

    def _too_wide(self, path: Path) -> bool:
        tops = [Path.home(), *filter(None, [self.origin])]
        return any(top.resolve().is_relative_to(path.resolve()) for top in tops)
